// A store as it may really be found: saved another way, torn, scrambled or over a limit.
import * as disk from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, assert, describe, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { Digest } from "../../src/domain/brief/digest.ts"
import { limits } from "../../src/domain/limits.ts"
import { harnessOf } from "../../src/harness/registry.ts"
import { make } from "../../src/layers/FileSystem.ts"
import { linesBackwards } from "../../src/layers/linesBackwards.ts"
import { digestStore } from "../../src/layers/outside/storeFiles.ts"
import { storeFormats } from "../brief/support/formats.ts"
import { plantChat } from "../brief/support/planted.ts"
import { fuzzRuns, seeded } from "../brief/support/random.ts"

const home = await disk.mkdtemp(join(tmpdir(), "acpmux-"))
afterAll(() => disk.rm(home, { recursive: true }))
const fs = make(disk)
const path = join(home, "store.jsonl")
const storeFor = (format) => ({ ...harnessOf(format.includes("Claude") ? "claude" : "codex").store, home })

async function digesting(format, content) {
  await disk.writeFile(path, content)
  return digestStore(fs, { store: storeFor(format), path, size: Buffer.byteLength(content), modifiedAt: 0 })
}
const digestOf = async (format, content) => Effect.runPromise(await digesting(format, content))

async function linesOf(format, bytes, seed) {
  const planted = plantChat({ format, bytes, seed, home, cwd: "/home/dev/café app" })
  return (await disk.readFile(planted.path, "utf8")).trimEnd().split("\n")
}

const reversedKeys = (_, value) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value

describe.each(Object.keys(storeFormats))("a store of %s", (format) => {
  it("reads the same with CRLF, a byte order mark, blank lines, unknown records and a torn end", async () => {
    const lines = await linesOf(format, 50_000, 1)
    const noise = ["", "  ", '{"type":"from-the-future","payload":{"type":"new"}}', "[1]", "null", "not JSON"]
    const rough = `\ufeff${lines.flatMap((line, at) => [line, noise[at % noise.length]]).join("\r\n")}\r\n`
    const clean = await digestOf(format, lines.join("\n"))
    assert.deepStrictEqual(await digestOf(format, rough), clean)
    for (const torn of lines.slice(-12)) {
      assert.deepStrictEqual(await digestOf(format, rough + torn.slice(0, -20)), clean, torn.slice(0, 600))
    }
  })

  it("reads the same when no line can be skimmed", async () => {
    const lines = await linesOf(format, 12_000_000, 2)
    const skimmed = await digestOf(format, lines.join("\n"))
    const parsed = await digestOf(
      format,
      lines.map((line) => ` ${JSON.stringify(JSON.parse(line), reversedKeys)}`).join("\n"),
    )
    assert.deepStrictEqual({ ...parsed, olderBytes: 0 }, { ...skimmed, olderBytes: 0 })
    assert.closeTo(skimmed.olderBytes, parsed.olderBytes, parsed.olderBytes / 100)
  })

  it("gives a valid digest whatever its records hold", async () => {
    const lines = (await linesOf(format, 20_000, 3)).filter((line) => line.length < 3000)
    for (let seed = 0; seed < fuzzRuns(60); seed++) {
      const { next, pick, below } = seeded(seed)
      const odd = [
        null,
        0,
        -1.5,
        1e308,
        true,
        "",
        "__proto__",
        "\ud800",
        [],
        [null],
        [[]],
        {},
        { type: "text" },
        { text: 1 },
      ]
      const scrambled = lines.map((line) => {
        if (next() < 0.05) return pick(lines)
        if (next() < 0.05) return line.slice(0, below(line.length)) + pick(lines).slice(below(200))
        return JSON.stringify(JSON.parse(line, (_, value) => (next() < 0.03 ? pick(odd) : value)))
      })
      assert.isTrue(Schema.is(Digest)(await digestOf(format, scrambled.join("\n"))), `seed ${seed}`)
      for (const line of scrambled) {
        if (/^\{.*\}$/.test(line) && lines.includes(line)) continue
        const record = Effect.runSync(
          Effect.orElseSucceed(
            Effect.try(() => JSON.parse(line)),
            () => ({}),
          ),
        )
        assert.isObject(storeFor(format).reader.opening(record ?? {}))
      }
    }
  })
})

describe("limits", () => {
  const prompt = (content, extra = "") => `{"type":"user","message":{"role":"user","content":"${content}"}${extra}}`

  it("takes a line of 64 MiB, and refuses a longer one by name", async () => {
    const filling = (bytes) => `${prompt("First")}\n${prompt(`Last ${"x".repeat(bytes - prompt("Last ").length)}`)}\n`
    const { original, latest } = await digestOf("Claude Code", filling(limits.storeLineBytes))
    assert.strictEqual(original.text, "First")
    assert.match(latest.text, /^Last/)
    const refusal = await Effect.runPromise(
      Effect.flip(await digesting("Claude Code", filling(limits.storeLineBytes + 1))),
    )
    assert.strictEqual(refusal.message, `${path} has a line over the limit of 64 MiB`)
  })

  it("reads a record nested 256 deep, and skips a deeper one", async () => {
    const nested = (depth) => prompt("Deep", `,"extra":${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}`)
    assert.strictEqual((await digestOf("Claude Code", nested(limits.jsonDepth))).prompts, 1)
    assert.strictEqual((await digestOf("Claude Code", nested(limits.jsonDepth + 1))).prompts, 0)
    assert.strictEqual((await digestOf("Claude Code", nested(1_000_000))).prompts, 0)
  })
})

it("reads lines backwards wherever the blocks fall", async () => {
  for (let seed = 0; seed < fuzzRuns(200); seed++) {
    const { below, pick, chars } = seeded(seed)
    const lines = Array.from({ length: below(12) }, () => chars(["a", "é", "語"], pick([1, 3, 40]) + below(5)))
    const content = lines.join(pick(["\n", "\r\n", "\n\n"])) + pick(["", "\n"])
    await disk.writeFile(path, content)
    const blocks = linesBackwards(fs, path, { end: Buffer.byteLength(content), blockBytes: 1 + below(64) })
    const read = await Effect.runPromise(Stream.runCollect(Stream.mapConcat(blocks, (block) => block.map(String))))
    assert.deepStrictEqual([...read], lines.reverse(), `seed ${seed}`)
  }
})
