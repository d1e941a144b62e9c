// Chooses the folder and the guard for a chat that arrives.
import { existsSync } from "node:fs"
import { delimiter, isAbsolute, join, relative, resolve } from "node:path"
import * as Effect from "effect/Effect"
import { digText } from "../../domain/json.ts"
import { moveRefusal, type Outline, type Wishes } from "../../domain/move.ts"
import { contains, expandHome, upFrom } from "../../domain/paths.ts"
import type { Summary } from "../../domain/summary.ts"
import { shellQuote } from "../../domain/text.ts"
import type { Guard } from "../../domain/transfer.ts"
import { Home } from "../../services/Home.ts"
import { isTop, topAround } from "../git/repository.ts"
import { isUnder } from "./ends.ts"
import { canonical } from "./paths.ts"

/** Who is at the other end, which decides how far the target follows it. */
export type Sender =
  /** They could run any command here anyway. */
  | { readonly kind: "owner" }
  /** Their key is held to a forced command. */
  | { readonly kind: "guest"; readonly limits: Guard }
  /** The person fetches the chat, from the folder `cwd`. The wishes are the person's, and the rest is the host's. */
  | { readonly kind: "fetched"; readonly host: string; readonly cwd: string }

export interface Site {
  readonly cwd: string
  /** The top of the working tree, or `cwd` when no work travels. */
  readonly top: string
  readonly guard: Guard | undefined
}

/**
 * `folder` is the chat's own, which the top lies above by `prefix`. Failing that, it is taken for the top.
 * The sender gives the prefix, so it must not lead out of the repository that the folder is in.
 */
function topFor(folder: string, prefix: string): string {
  if (prefix === "" || !folder.endsWith(`/${prefix}`)) return folder
  const above = folder.slice(0, -prefix.length - 1) || "/"
  return contains(upFrom(folder).find(isTop) ?? "/", above) ? above : folder
}

/** Programs load what they find in these, as they do in the hidden folders that no guard accepts. */
const isLoadedFrom = (homePath: string): boolean => /^(Library|snap)(\/|$)|(^|\/)node_modules(\/|$)/i.test(homePath)

/** A folder that only the other machine has named could be any project of the person's, or one on their PATH. */
const confirmNamedByHost = Effect.fnUntraced(function* (
  top: string,
  cwd: string,
  sender: Sender & { kind: "fetched" },
) {
  const { env, userHome } = yield* Home
  const onPath = [join(userHome, "bin"), ...(env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder))]
  const holdsPrograms = (yield* Effect.forEach(onPath, canonical)).some(
    (folder) => contains(top, folder) || contains(folder, top),
  )
  const existing = upFrom(top).find((folder) => existsSync(folder)) ?? "/"
  const isFresh = existing !== top && (yield* topAround(existing)) === undefined
  const isInert = !holdsPrograms && !isLoadedFrom(relative(yield* canonical(userHome), top))
  if ((isFresh && isInert) || contains(top, yield* canonical(sender.cwd))) return
  const message =
    `${sender.host} would put the chat in ${cwd}, where it could change your files. ` +
    `If that is the right place, add: --cwd ${shellQuote(cwd)}`
  return yield* moveRefusal("move.folder", message)
})

/** `copy` is the closed copy that the chat left here, if any. */
export const chooseSite = Effect.fnUntraced(function* (
  { homePath, work }: Outline,
  wishes: Wishes,
  sender: Sender,
  copy: Summary | undefined,
) {
  const { userHome } = yield* Home
  const base = sender.kind === "fetched" ? sender.cwd : userHome
  const locate = (path: string) => canonical(resolve(base, expandHome(path, userHome)))

  const named = wishes.cwd ?? copy?.cwd ?? (homePath === null ? undefined : join(userHome, homePath))
  if (named === undefined) {
    return yield* moveRefusal("move.folder", "the chat's folder is not under its home. Name its new one with --cwd.")
  }
  const prefix = work?.prefix ?? ""
  const top = topFor(yield* locate(named), prefix)
  const cwd = join(top, prefix)
  if (/\/\.git(\/|$)/i.test(top)) return yield* moveRefusal("move.folder", `${top} is inside a .git folder`)

  const limits = sender.kind === "guest" ? sender.limits : undefined
  const control = wishes.control ?? limits?.control ?? (sender.kind === "fetched" ? "web" : "peer")
  if (limits !== undefined && control !== "web" && control !== limits.control) {
    return yield* moveRefusal("move.control", `this key may hand over a chat under ${limits.control} control at most`)
  }

  const isHomecoming = sender.kind !== "fetched" || digText(copy?.movedTo, "host") === sender.host
  const copyFolder = copy !== undefined && isHomecoming && existsSync(copy.cwd) ? yield* canonical(copy.cwd) : top
  const usual = limits?.roots ?? (contains(top, copyFolder) ? [top] : [top, copyFolder])
  const roots = wishes.roots.length > 0 ? yield* Effect.forEach(wishes.roots, locate) : usual
  if (limits !== undefined && ![top, ...roots].every((folder) => isUnder(folder, limits))) {
    const message = `this key may use only ${limits.roots.join(", ")}. Name a folder there with --cwd.`
    return yield* moveRefusal("move.folder", message)
  }
  if (!isUnder(top, { roots })) return yield* moveRefusal("move.folder", `${top} is not under ${roots.join(" or ")}`)

  const isPersonsChoice = wishes.cwd !== undefined || wishes.roots.length > 0 || (copy !== undefined && isHomecoming)
  if (sender.kind === "fetched" && !isPersonsChoice) yield* confirmNamedByHost(top, cwd, sender)
  const site: Site = { cwd, top, guard: control === "none" ? undefined : { control, roots } }
  return site
})
