import { Effect, Fiber } from "effect"
import { move } from "../../../src/layers/mover/move.ts"
import { socketTarget } from "../../../src/layers/mover/socketTarget.ts"
import { localSource } from "../../../src/layers/mover/source.ts"
import { MoveSource, MoveTarget } from "../../../src/services/Mover.ts"
import { until } from "../../layers/daemon.ts"

/** Sends a prompt as a client that may have sent it before, and waits only until it is accepted. */
export const submit = ({ client }, sessionId, promptId, text) =>
  Effect.gen(function* () {
    const answer = yield* client.begin(sessionId, text, { promptId, resend: true })
    if (!client.notified("_acpmux/prompt_accepted").some((each) => each.promptId === promptId))
      yield* Fiber.join(answer)
  })

/** Waits for a state of the chat. */
export const reaches = (host, sessionId, holds) =>
  until(() => Effect.map(host.client.info(sessionId), (info) => holds(info) && info))

/** Moves a chat with the real mover. */
/** As the mover beside a daemon does, it has the files checked ahead of the finish. */
function withPrecheck(call) {
  let sessionFile
  return (method, params) => {
    if (method === "_acpmux/transfer_check") sessionFile = params.sessionFile
    if (method !== "_acpmux/transfer_finish") return call(method, params)
    const precheck = call("_acpmux/transfer_precheck", { ...params, sessionFile })
    return Effect.zipRight(Effect.ignore(precheck), call(method, params))
  }
}

export const transfer = (from, to, control, session = "work") =>
  Effect.gen(function* () {
    const wishes = { control, cwd: to.machine.project, roots: [] }
    const request = { session, wishes, interrupt: true, withFiles: false, action: "move" }
    yield* move({ ...request, onProgress: () => Effect.void }).pipe(
      Effect.provideService(MoveSource, yield* localSource(from.client.call)),
      Effect.provideService(
        MoveTarget,
        socketTarget(control === "web" ? withPrecheck(to.client.call) : to.client.call, to.machine.home),
      ),
    )
  }).pipe(Effect.scoped, Effect.provide(from.daemon.services))
