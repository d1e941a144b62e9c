// A daemon known only by its socket. It may be forwarded from elsewhere, so no file is touched on its behalf.
import * as Effect from "effect/Effect"
import { Code } from "../../domain/jsonRpc.ts"
import type { Cargo, MoveId, Outline, Wishes } from "../../domain/move.ts"
import { type Guard, refusal } from "../../domain/transfer.ts"
import type { MoveError, MoveTarget } from "../../services/Mover.ts"
import { type Appender, makeAppender } from "./appender.ts"
import { type Daemon, earlier } from "./ends.ts"

/** As base64 in JSON, a page takes several times its size in memory on either side. */
const partBytes = 1 << 20

/** A daemon that serves only the baseline of the protocol cannot foresee or resume. */
const ifServed = <A>(call: Effect.Effect<A, MoveError>): Effect.Effect<A | undefined, MoveError> =>
  Effect.catchIf(
    call,
    (error) => error._tag === "RpcFailure" && error.code === Code.methodNotFound,
    () => Effect.succeed(undefined),
  )

/** The folders in the wishes are absolute. */
export function socketTarget(daemon: Daemon, socket: string): MoveTarget["Type"] {
  let prepared:
    | { readonly cwd: string; readonly name: string | undefined; readonly guard: Guard | undefined }
    | undefined
  let reception: { readonly cargo: Cargo; readonly receiveId: string; readonly append: Appender } | undefined

  const forget = (move: MoveId) => Effect.map(daemon("_acpmux/transfer_forget", move), ({ landed }) => landed)

  const recall = Effect.fnUntraced(function* (move: MoveId) {
    const status = yield* ifServed(daemon("_acpmux/transfer_status", move))
    if (status === undefined) return (yield* forget(move)) ? "landed" : "forgotten"
    return status.landed ? "landed" : "open"
  })

  const prepare = Effect.fnUntraced(function* ({ plan }: Outline, { control = "peer", name, ...wishes }: Wishes) {
    const status = yield* ifServed(daemon("_acpmux/transfer_status", { sessionId: plan.manifest.sessionId }))
    const copyFolder = status?.state === "moved" ? status.session?.cwd : undefined
    const cwd = wishes.cwd ?? copyFolder ?? plan.manifest.session.cwd
    const roots = wishes.roots.length > 0 ? wishes.roots : [...new Set([cwd, copyFolder ?? cwd])]
    prepared = { cwd, name, guard: control === "none" ? undefined : { control, roots } }
    const forecast = yield* ifServed(daemon("_acpmux/transfer_check", { ...plan, ...prepared }))
    const notes = cwd === plan.manifest.session.cwd ? [] : ["Files do not travel over a socket, only the chat."]
    return {
      cwd: forecast?.cwd ?? cwd,
      guard: prepared.guard ?? null,
      stock: null,
      notes: [...notes, ...(forecast?.notes ?? [])],
    }
  })

  const receive = Effect.fnUntraced(function* (cargo: Cargo) {
    const { guard } = yield* earlier(() => prepared)
    const request = { manifest: cargo.manifest, guard, resume: true }
    const { receiveId, guarded, held = {} } = yield* daemon("_acpmux/transfer_receive", request)
    if (guard !== undefined && !guarded) {
      return yield* refusal(
        "transfer.guard",
        `the daemon at ${socket} ignores guards. Upgrade it, or use --control none.`,
      )
    }
    reception = { cargo, receiveId, append: makeAppender(cargo, held) }
    return held
  })

  const land = Effect.gen(function* () {
    const { cwd, name } = yield* earlier(() => prepared)
    const { receiveId, cargo } = yield* earlier(() => reception)
    const { sessionId, epoch } = cargo.manifest
    const request = { receiveId, epoch, cwd, name, from: { sessionId }, holdUntrusted: true }
    return { chat: yield* daemon("_acpmux/transfer_finish", request), files: null }
  })

  return {
    address: Effect.succeed({ key: socket, host: socket, socket }),
    recall,
    prepare,
    receive,
    write: Effect.fnUntraced(function* (page, bytes) {
      const { receiveId, cargo, append } = yield* earlier(() => reception)
      const request = { receiveId, epoch: cargo.manifest.epoch, path: page.path }
      const writeParts = Effect.gen(function* () {
        for (let start = 0; start < bytes.length; start += partBytes) {
          const data = bytes.toString("base64", start, start + partBytes)
          yield* daemon("_acpmux/transfer_write", { ...request, offset: page.offset + start, data })
        }
      })
      yield* append(page, writeParts)
    }),
    land,
    forget,
  }
}
