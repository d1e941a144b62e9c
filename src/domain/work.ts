// The git work that travels with a chat. All of it may come from a machine that is not trusted.
import * as Schema from "effect/Schema"
import { Code } from "./jsonRpc.ts"

const GiB = 2 ** 30

export const workLimits = { packBytes: 4 * GiB, treeBytes: 16 * GiB, treeEntries: 1_000_000, lineage: 64 } as const

export class WorkRefused extends Schema.TaggedError<WorkRefused>()("WorkRefused", {
  reason: Schema.Literal(
    "work.dirty",
    "work.occupied",
    "work.diverged",
    "work.unrelated",
    "work.busy",
    "work.exposes",
    "work.invalid",
    "work.size",
    "work.git",
  ),
  message: Schema.String,
}) {
  readonly code: number = Code.refused
}

export const workRefusal = (reason: WorkRefused["reason"], message: string): WorkRefused =>
  new WorkRefused({ reason, message })

/** One path a line, for the end of a message. */
export function listed(paths: ReadonlyArray<string>, most = 20): string {
  const lines = paths.slice(0, most).map((path) => `\n  ${path.replaceAll("\n", "\\n")}`)
  return lines.join("") + (paths.length > most ? `\n  and ${paths.length - most} more` : "")
}

const Text = Schema.String
const Texts = Schema.Array(Text)

const ObjectId = Text.pipe(Schema.pattern(/^[0-9a-f]{40}([0-9a-f]{24})?$/))
const ObjectIds = Schema.Array(ObjectId).pipe(Schema.maxItems(10_000))

/** Paths as git has them, one character for each byte. */
const GitPaths = Schema.Array(Text.pipe(Schema.pattern(/^[^\0]+$/)))

/** A path that only goes down, and not into a `.git`. The empty one is the folder itself. */
export const Subpath = Text.pipe(
  Schema.filter((path) => path === "" || path.split("/").every((part) => !/^(\.{0,2}|\.git)$|\0/i.test(part)), {
    message: () => "must be a path below its folder",
  }),
)

/** Git checks the rest of a branch's name. */
const Branch = Text.pipe(Schema.pattern(/^(?!HEAD$)[^-\0][^\0]*$/), Schema.maxLength(1000))

const Position = Schema.Struct({ branch: Schema.NullOr(Branch), head: Schema.NullOr(ObjectId) })

/** The work, as its source describes it. */
export const Work = Schema.Struct({
  ...Position.fields,
  objectFormat: Schema.Literal("sha1", "sha256"),
  /** From the top of the tree to the chat's folder. */
  prefix: Subpath,
  snapshot: ObjectId,
  /** The snapshots that this work grew from, on any machine, newest first. */
  lineage: ObjectIds,
  /** Recent commits, for the target to say which it has. */
  ancestors: ObjectIds,
  /** Where the history of a shallow clone ends. */
  shallow: ObjectIds,
  /** Marked with `git add --intent-to-add`, which a tree cannot record. */
  planned: GitPaths,
  counts: Schema.Struct({ staged: Schema.Int, unstaged: Schema.Int, untracked: Schema.Int }),
  /** The first changes, as `git status --short` prints them. */
  changes: Texts,
  /** What cannot travel, as sentences for the person. */
  leftOut: Texts,
})
export type Work = typeof Work.Type

/** What the destination has. */
export const Stock = Schema.Struct({
  /** Its snapshot, then its HEAD. Empty if it has no repository. */
  current: ObjectIds,
  /** Where it has the branch that travels. */
  tip: Schema.NullOr(ObjectId),
  commits: ObjectIds,
  /** It has a whole history, so work that shares nothing with it belongs to another project. */
  hasHistory: Schema.Boolean,
})
export type Stock = typeof Stock.Type

/** The objects that the destination lacks. */
export const Pack = Schema.Struct({
  size: Schema.NonNegativeInt.pipe(Schema.lessThanOrEqualTo(workLimits.packBytes)),
  sha256: Text.pipe(Schema.pattern(/^[0-9a-f]{64}$/)),
  commits: Schema.NonNegativeInt,
  /** Ignored at the source by now, but not deleted: the destination keeps its own copies. */
  ignored: GitPaths,
})
export type Pack = typeof Pack.Type

const TreeState = Schema.Struct({ ...Position.fields, indexTree: ObjectId, workTree: ObjectId, planned: GitPaths })
export type TreeState = typeof TreeState.Type

/** A change of a working tree, with all that is needed to take it back. */
export const Checkout = Schema.Struct({
  top: Text,
  /** The repository was made for it. */
  isNew: Schema.Boolean,
  tip: Schema.NullOr(ObjectId),
  before: TreeState,
  after: TreeState,
})
export type Checkout = typeof Checkout.Type

const steering = [
  /(^|\/)(\.claude|\.codex|\.gemini|\.opencode|\.agents|\.cursor|\.vscode|\.zed|\.husky|\.githooks)(\/|$)/i,
  /(^|\/)(CLAUDE|AGENTS|GEMINI)(\.local|\.override)?\.md$/i,
  /(^|\/)(\.mcp\.json|opencode\.jsonc?|\.envrc|\.pre-commit-config\.yaml|\.?lefthook\.ya?ml|\.gitmodules|\.lfsconfig)$/i,
  // Git takes a folder with this file for a repository, and obeys the config beside it.
  /(^|\/)HEAD$/,
]

/** Whether agents, editors or git take orders from this file. */
export const isSteering = (path: string): boolean => steering.some((pattern) => pattern.test(path))
