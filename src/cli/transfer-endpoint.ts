import { resolve } from "node:path"
import { Option } from "@commander-js/extra-typings"
import * as Effect from "effect/Effect"
import { expandHome } from "../domain/paths.ts"
import * as Machine from "../layers/machine.ts"
import { canonical } from "../layers/mover/paths.ts"
import { localSource } from "../layers/mover/source.ts"
import { localTarget } from "../layers/mover/target.ts"
import { serveEndpoint } from "../layers/ssh/endpoint.ts"
import { makeLink } from "../layers/ssh/link.ts"
import { TransferApi } from "../rpc/TransferApi.ts"
import { Home } from "../services/Home.ts"
import { MoveSource, MoveTarget } from "../services/Mover.ts"
import { checkedDaemonClient } from "./support/checkedDaemon.ts"
import { example } from "./support/example.ts"
import { runVerb, usageError } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

const run = Effect.fnUntraced(function* (control: "web" | "peer" | undefined, given: ReadonlyArray<string>) {
  if (process.stdin.isTTY)
    return yield* usageError("ssh runs this command. To move a chat: acpmux transfer SESSION --to HOST")
  if (control !== undefined && given.length === 0) return yield* usageError("--control needs at least one --root DIR")
  // An unset variable in authorized_keys must not come to mean the whole home.
  if (given.includes("")) return yield* usageError("a --root is empty")
  const { userHome } = yield* Home
  const roots = yield* Effect.forEach(given, (root) => canonical(resolve(expandHome(root, userHome))))
  const limits = roots.length === 0 ? undefined : { control: control ?? "web", roots }

  // When the connection is cut, a landing that has begun must still run to its end.
  process.stdout.removeAllListeners("error")
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {})

  const { call } = yield* checkedDaemonClient(TransferApi)
  yield* serveEndpoint(makeLink(process.stdin, process.stdout)).pipe(
    Effect.provideServiceEffect(MoveSource, localSource(call, limits)),
    Effect.provideServiceEffect(MoveTarget, localTarget(call, limits ? { kind: "guest", limits } : { kind: "owner" })),
  )
})

export const define: Define = (command) =>
  command
    .addOption(
      new Option("--control <guard>", "the widest guard that a sender gets (default: web)").choices([
        "web",
        "peer",
      ] as const),
    )
    .option("--root <dir...>", "take and release chats only under these folders")
    .addHelpText(
      "after",
      example('restrict,command="acpmux transfer-endpoint --control web --root ~/inbox" ssh-ed25519 AAAA...'),
    )
    .action(({ control, root = [] }) => runVerb(Effect.provide(run(control, root), Machine.layer)))
