import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { PersonRequired, RemoteRefused } from "./errors.ts"

/** How far a request is trusted, least strict first. */
const controls = ["local", "peer", "web"] as const
export const Control = Schema.Literal(...controls)
export type Control = typeof Control.Type

/** A recorded control that is missing or unknown is the strictest. */
export const readControl = (value: unknown): Control => controls.find((control) => control === value) ?? "web"

export const stricter = (a: Control, b: Control): Control => (controls.indexOf(a) > controls.indexOf(b) ? a : b)

/** Who sent a request. */
export interface Actor {
  readonly control: Control
  /** The connection comes from inside an agent's process tree. */
  readonly isAgent: boolean
  /** An agent was typing or clicking on this machine's screen when the request arrived. */
  readonly agentHasKeyboard?: boolean
  /** Its prompts run only in a trusted folder. */
  readonly trustGate: boolean
  /** The `client` of its records. */
  readonly label: string
}

/** Refuses an agent, and what its keys may have typed. `action` completes "only the person can ...". */
export function requirePerson(actor: Actor, action: string): Either.Either<void, PersonRequired> {
  if (!actor.isAgent && actor.agentHasKeyboard !== true) return Either.void
  const cause = actor.isAgent
    ? "this request came from inside an agent. Run it in your own terminal."
    : "an agent was using the keyboard and mouse. Try again once it has been still for 2 seconds, or stop it: acpmux host consent revoke"
  return Either.left(new PersonRequired({ message: `only the person can ${action}, and ${cause}` }))
}

/** Refuses all but the person at this machine. */
export const requireLocalPerson = (
  actor: Actor,
  action: string,
): Either.Either<void, PersonRequired | RemoteRefused> =>
  actor.control === "local"
    ? requirePerson(actor, action)
    : Either.left(
        new RemoteRefused({
          reason: "remote.local_only",
          message: `a remote client cannot ${action}. Do it on the daemon's machine.`,
        }),
      )

export const isPerson = (actor: Actor): boolean => Either.isRight(requirePerson(actor, ""))
