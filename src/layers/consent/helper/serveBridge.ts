import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberMap from "effect/FiberMap"
import { isSurface, maxLabelLength } from "../../../domain/consent.ts"
import {
  type ConsentRequired,
  type DriverFailed,
  gateCapability,
  helperProtocol,
  maxOpenRequests,
  tooManyOpen,
} from "../../../domain/helperProtocol.ts"
import { isObject, type JsonObject } from "../../../domain/json.ts"
import { limits } from "../../../domain/limits.ts"
import { ConsentHost } from "../../../services/ConsentHost.ts"
import type { JsonLines } from "../jsonLines.ts"
import type { Gate } from "./gate.ts"

const failure = (error: string): JsonObject => ({ ok: false, error })

function replyTo(error: ConsentRequired | DriverFailed): JsonObject {
  if (error._tag === "DriverFailed") return failure(error.message)
  const reason = error.hasHost ? undefined : "host_unverified"
  return { ok: false, code: "consent_required", surface: error.surface, reason, error: error.message }
}

/** Serves an admitted bridge. Requests run side by side, and those of a bridge that has gone are stopped. */
export const serveBridge = (lines: JsonLines, gate: Gate, pid: number): Effect.Effect<void, never, ConsentHost> =>
  Effect.gen(function* () {
    const host = yield* ConsentHost
    const open = yield* FiberMap.make<{ readonly id: unknown }, void, never>()
    const { channel } = lines

    /** The name is the bridge's own claim; the pid is the kernel's. */
    function callerOf({ caller }: JsonObject): string {
      const suffix = `pid ${pid}`
      return typeof caller === "string" ? `${caller.slice(0, maxLabelLength - suffix.length - 3)} (${suffix})` : suffix
    }

    function answer(request: JsonObject): Effect.Effect<JsonObject> {
      const { method, name } = request
      const reply = Effect.match({ onFailure: replyTo, onSuccess: (result: unknown) => ({ ok: true, result }) })
      if (method === "machine/consent")
        return Effect.map(host.current, ({ verdict }) => ({ ok: true, result: verdict }))
      if (method === "tools/list") return reply(gate.inventory)
      if (method !== "tools/call") return Effect.succeed(failure("unknown method"))
      if (typeof name !== "string" || name === "") return Effect.succeed(failure("tools/call needs a name"))
      const args = request.arguments ?? {}
      if (!isObject(args)) return Effect.succeed(failure("arguments must be an object"))
      return reply(gate.run({ name, arguments: args }, callerOf(request)))
    }

    const handle = Effect.fnUntraced(function* (request: JsonObject) {
      const { id, method, name, surface } = request
      if (method === "cancel") {
        for (const [key] of Array.from(open).filter(([each]) => each.id === request.target))
          yield* FiberMap.remove(open, key)
      } else if (method === "machine/refused") {
        if (typeof name === "string" && isSurface(surface)) gate.refused(name, surface, callerOf(request))
      } else if ((yield* FiberMap.size(open)) >= maxOpenRequests) {
        lines.send({ id, ...failure(tooManyOpen) })
      } else {
        yield* FiberMap.run(
          open,
          { id },
          Effect.map(answer(request), (reply) => lines.send({ id, ...reply })),
        )
      }
    })

    lines.send({ ok: true, protocol: helperProtocol, capabilities: [gateCapability] })
    yield* Effect.gen(function* () {
      while (true) {
        if (channel.unsentBytes() > limits.unsentBytes) yield* channel.drained
        const line = yield* lines.next
        if (Either.isLeft(line)) lines.send(failure(line.left))
        else yield* handle(line.right)
      }
    }).pipe(Effect.ignore)
    // A client that closed only its sending side still gets its answers.
    yield* Effect.raceFirst(Effect.zipRight(FiberMap.awaitEmpty(open), channel.drained), channel.closed)
  }).pipe(Effect.scoped)
