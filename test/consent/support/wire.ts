// In-memory connections, with one end for the code under test and the other for the test.
import { PassThrough } from "node:stream"
import { Effect, Either } from "effect"
import { jsonLines } from "../../../src/layers/consent/jsonLines.ts"
import { lineChannel } from "../../../src/rpc/wire/channel.ts"

export function wire() {
  const [there, back] = [new PassThrough(), new PassThrough()]
  const channel = lineChannel(there, back)
  const ours = jsonLines(lineChannel(back, there))
  const next = Effect.map(ours.next, Either.getOrThrow)
  return {
    channel,
    lines: jsonLines(channel),
    end: {
      send: ours.send,
      write: (bytes) => there.write(bytes),
      next,
      /** The next message that `isWanted` picks. */
      find: (isWanted) => Effect.repeat(next, { until: isWanted }),
      finish: () => there.end(),
      hangUp: () => [there, back].forEach((stream) => stream.destroy()),
    },
  }
}

export const status = (screen, control, consentRequired = true) => ({ consentRequired, consent: { screen, control } })
export const nothing = status("none", "none")
export const screenOnly = status("granted", "none")
export const both = status("granted", "granted")
export const unjoined = status("none", "none", false)

export const inventory = {
  tools: [
    {
      name: "screenshot",
      inputSchema: { type: "object", properties: { screenshot_out_file: { type: "string" } } },
      annotations: { readOnlyHint: true },
    },
    { name: "click", inputSchema: { type: "object" }, annotations: { readOnlyHint: false } },
  ],
}

export const fuzzRuns = Number(process.env.ACPMUX_FUZZ_RUNS ?? 300)
