import { plural } from "../../domain/text.ts"

/** What a guard left out of the agent's store, by what it means to the person. Empty if it left out nothing. */
export function droppedText({ schedule, unreadable, ...others }: Readonly<Record<string, number>>): string {
  const kinds = Object.keys(others)
  return [
    kinds.length > 0 && "the agent's saved permissions, settings and system context",
    kinds.some((kind) => kind.includes("goal")) && "its goal",
    schedule && `${plural(schedule, "schedule")}, which will not run again`,
    unreadable && `${plural(unreadable, "unreadable line")} of the agent's transcript`,
  ]
    .filter(Boolean)
    .join("; ")
}
