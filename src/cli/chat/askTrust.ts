import * as Effect from "effect/Effect"
import { shellQuote } from "../../domain/text.ts"
import { choose } from "../support/input.ts"
import { isInteractive, tell } from "../support/output.ts"
import type { DaemonClient } from "../../rpc/ownDaemon.ts"

/** Asks once about a folder that has agent config of its own. Without an answer that config stays off. */
export const askTrust = Effect.fnUntraced(
  function* (client: DaemonClient, folder: string) {
    const { cwd, unanswered } = yield* client.call("acp.trust.get", { cwd: folder })
    if (unanswered.length === 0) return
    if (!isInteractive()) {
      return yield* tell(`Not loading ${unanswered.join(", ")}. To allow it: acpmux trust ${shellQuote(cwd)}`, "dim")
    }
    yield* tell(`This folder has agent config that can run programs: ${unanswered.join(", ")}`, "yellow")
    const choice = yield* choose("Trust it?", ["yes", "no"])
    if (choice !== undefined)
      yield* client.call("acp.trust.set", { cwd, level: choice === "yes" ? "trusted" : "untrusted" })
  },
  Effect.catchTag("StorageFailed", ({ message }) => tell(`No folder is trusted: ${message}`, "yellow")),
)
