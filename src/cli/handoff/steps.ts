// The steps that the forms of `continue` share.
import * as Effect from "effect/Effect"
import type { Handoff } from "../../domain/handoff.ts"
import { plural, shellQuote } from "../../domain/text.ts"
import { attachView } from "../chat/attachView.ts"
import type { FollowingClient } from "../chat/connect.ts"
import { freshId } from "../support/freshId.ts"
import { isInteractive, print, printJson, tell, tilde } from "../support/output.ts"
import { CliError } from "../support/runVerb.ts"

export interface Edits {
  readonly text?: string | undefined
  readonly memoryRefs?: ReadonlyArray<string> | undefined
  readonly checkpoint?: { readonly ref: string; readonly attest: boolean } | undefined
}

export interface StartOptions extends Edits {
  readonly promptId?: string | undefined
  readonly json?: true | undefined
  /** The person has seen the summary or asked for one step, so a folder outside git needs no checkpoint. */
  readonly evenOutsideGit: boolean
}

export function handoffSteps(client: FollowingClient) {
  const { call } = client

  const draft = ({ handoffId, revision, capsule }: Handoff, { text = capsule.text, memoryRefs, checkpoint }: Edits) =>
    call("_acpmux/handoff_draft", {
      handoffId,
      revision,
      draftKey: freshId(),
      capsule: { text, memoryRefs },
      checkpoint,
    })

  const discard = Effect.fnUntraced(function* (handoffId: string, json?: true) {
    const result = yield* call("_acpmux/handoff_discard", { handoffId })
    yield* json ? printJson(result) : print("Discarded. The source chat is as it was.")
  })

  const snapshot = Effect.fnUntraced(function* (
    { handoffId, source }: Handoff,
    { json, evenOutsideGit }: StartOptions,
  ) {
    const saved = yield* call("_acpmux/checkpoint", { handoffId })
    if (saved === null && !evenOutsideGit) return undefined
    const note = saved
      ? `Saved a checkpoint of your work in ${tilde(source.cwd)}.\n  compare: ${saved.compare}\n  restore: ${saved.restore}`
      : "The folder is not in git, so there is no checkpoint to go back to."
    if (!json) yield* tell(note, "dim")
    return { ref: saved?.ref ?? "none", attest: true }
  })

  const start = Effect.fnUntraced(function* (handoff: Handoff, options: StartOptions) {
    const { handoffId, revision, source, target } = handoff
    const needsCheckpoint = handoff.state === "draft" && handoff.capsule.checkpoint === null
    const checkpoint = options.checkpoint ?? (needsCheckpoint ? yield* snapshot(handoff, options) : undefined)
    const promptId = options.promptId ?? handoff.promptId ?? handoffId
    const uncertain = (): CliError => {
      const retry = `acpmux continue --handoff ${handoffId} --start --prompt-id ${shellQuote(promptId)}`
      const message = `handoff_uncertain: the capsule may or may not have been sent. This never sends it twice:\n  ${retry}`
      return new CliError({ reason: "handoff_uncertain", message, retryable: true })
    }
    const receipt = yield* call("_acpmux/handoff_start", {
      handoffId,
      revision,
      promptId,
      capsule: { text: options.text },
      checkpoint,
    }).pipe(
      Effect.catchTag("ConnectionLost", uncertain),
      Effect.timeoutFail({ duration: "60 seconds", onTimeout: uncertain }),
    )
    if (options.json) return yield* printJson(receipt)

    const info = (sessionId: string) => Effect.option(client.call("_acpmux/info", { sessionId }))
    const isRepeat = receipt.outcome === "already_started"
    yield* print(`${isRepeat ? "Already started, and not sent again" : "Started"}: ${target.name} on ${target.harness}`)
    const left = yield* info(source.sessionId)
    if (left._tag === "Some" && left.value.queued > 0) {
      yield* tell(
        `${source.name} still holds ${plural(left.value.queued, "prompt")}. See: acpmux queue ${source.name}`,
        "yellow",
      )
    }
    if (isInteractive() && process.stdout.isTTY) return yield* attachView(client, target.sessionId)
    const now = yield* info(target.sessionId)
    const failure = now._tag === "Some" && now.value.turn === null ? now.value.lastTurn?.errorText : undefined
    yield* tell(failure === undefined ? `Follow it: acpmux attach ${target.name}` : `Its last turn failed: ${failure}`)
  })

  return { call, draft, discard, start }
}

export type HandoffSteps = ReturnType<typeof handoffSteps>
