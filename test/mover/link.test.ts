import { randomBytes } from "node:crypto"
import { PassThrough, Transform } from "node:stream"
import { buffer } from "node:stream/consumers"
import { constants, createZstdCompress, zstdCompressSync } from "node:zlib"
import * as Effect from "effect/Effect"
import * as FastCheck from "effect/FastCheck"
import { expect, test } from "vitest"
import { pageBytes } from "../../src/domain/move.ts"
import { isHost } from "../../src/layers/ssh/connect.ts"
import { makeLink } from "../../src/layers/ssh/link.ts"

const fuzz = { seed: 6, numRuns: Number(process.env.ACPMUX_FUZZ_RUNS ?? 60) }

function frame(id, body, length = body.length) {
  const header = Buffer.alloc(9)
  header.writeUInt32BE(id, 1)
  header.writeUInt32BE(length, 5)
  return Buffer.concat([header, body])
}

/** A link that has read these chunks to their end, and the lines that it found. */
async function fed(chunks, { isOpen = false } = {}) {
  const input = new PassThrough({ objectMode: true })
  const link = makeLink(input, new PassThrough())
  for (const chunk of chunks) input.write(chunk)
  if (!isOpen) input.end()
  const lines: Array<string> = []
  const reading = Effect.map(link.channel.receive, (batch) => lines.push(...batch.map(String)))
  await Effect.runPromise(Effect.zipRight(Effect.ignore(Effect.forever(reading)), link.ended))
  const page = (id, length) =>
    Effect.runPromise(Effect.merge(link.withPage(id, length, (bytes) => Effect.succeed(Buffer.from(bytes)))))
  return { lines, page }
}

async function sent(pages) {
  // Like a pipe, it has its own copy of what was written.
  const output = new Transform({
    highWaterMark: 1 << 24,
    transform: (chunk, _, done) => done(null, Buffer.from(chunk)),
  })
  const link = makeLink(new PassThrough(), output)
  for (const page of pages) link.channel.send([`page é ${await Effect.runPromise(link.attach(page))}`])
  return buffer(output.end())
}

test("lines and pages come out whole, however the bytes are split", async () => {
  const pages = FastCheck.array(FastCheck.uint8Array({ minLength: 1, maxLength: 300 }), { maxLength: 5 })
  const check = FastCheck.asyncProperty(pages, FastCheck.integer({ min: 1, max: 40 }), async (contents, step) => {
    const bytes = await sent(contents)
    const chunks = Array.from({ length: Math.ceil(bytes.length / step) }, (_, n) =>
      bytes.subarray(n * step, (n + 1) * step),
    )
    const { lines, page } = await fed(chunks)
    expect(lines).toEqual(contents.map((_, id) => `page é ${id}`))
    for (const [id, content] of contents.entries()) expect(await page(id, content.length)).toEqual(Buffer.from(content))
  })
  await FastCheck.assert(check, fuzz)
})

test("any bytes end in lines or a refusal, never in a crash or a wait", async () => {
  const bytes = FastCheck.array(FastCheck.oneof(FastCheck.constantFrom(0, 0, 0, 10, 3), FastCheck.nat(255)), {
    size: "large",
  })
  const check = FastCheck.asyncProperty(bytes, async (content) => {
    const { lines, page } = await fed([Buffer.from(content)])
    expect(lines.join("")).not.toContain("\0")
    expect(await page(0, 1000)).toMatchObject({ reason: "move.page" })
  })
  await FastCheck.assert(check, fuzz)
})

test("a stream with damaged bytes gives pages of the declared length, or refusals", async () => {
  const contents = ["one ".repeat(50), "two"].map((text) => Buffer.from(text))
  const whole = await sent(contents)
  const damage = FastCheck.array(FastCheck.tuple(FastCheck.nat(whole.length - 1), FastCheck.nat(255)), { maxLength: 3 })
  const check = FastCheck.asyncProperty(damage, async (changes) => {
    const bytes = Buffer.from(whole)
    for (const [at, value] of changes) bytes[at] = value
    const { page } = await fed([bytes])
    for (const [id, { length }] of contents.entries()) {
      const found = await page(id, length)
      expect(found).toMatchObject(Buffer.isBuffer(found) ? { length } : { reason: "move.page" })
    }
  })
  await FastCheck.assert(check, fuzz)
})

test("a full page that does not compress fits", async () => {
  const noise = randomBytes(pageBytes)
  expect(noise.equals(await (await fed([await sent([noise])])).page(0, pageBytes))).toBe(true)
})

test.each([
  ["one byte more", pageBytes + 1],
  ["one byte less", pageBytes - 1],
  ["256 times more", 256 * pageBytes],
])("a page that inflates to %s than it declares is refused", async (_, size) => {
  const packed = zstdCompressSync(Buffer.alloc(size))
  const { page } = await fed([frame(0, packed)])
  const before = process.memoryUsage().arrayBuffers
  expect(await page(0, pageBytes)).toMatchObject({ reason: "move.page" })
  expect(process.memoryUsage().arrayBuffers - before).toBeLessThan(8 * pageBytes)
})

test("a page that asks for a window larger than a page is refused", async () => {
  // A stream whose size is not known beforehand declares all of its window.
  const stream = createZstdCompress({ params: { [constants.ZSTD_c_windowLog]: 27 } })
  stream.write(Buffer.alloc(pageBytes - 1))
  const packed = await buffer(stream.end(Buffer.alloc(1)))
  expect(await (await fed([frame(0, packed)])).page(0, pageBytes)).toMatchObject({ reason: "move.page" })
})

test.each([
  ["declares 4 GiB", [frame(0, Buffer.alloc(0), 2 ** 32 - 1)]],
  ["is one of too many that no message names", Array.from({ length: 33 }, (_, id) => frame(id, Buffer.from("x")))],
])("the link ends at a page that %s", async (_, chunks) => {
  expect((await fed([...chunks, Buffer.from("later\n")], { isOpen: true })).lines).toEqual([])
})

test("a host is a name or an address, and never an option or shell code", () => {
  const hosts = ["vm", "me@vm.example.com", "a.b@corp@vm-1", "10.0.0.1", "::1", "fe80::1%eth0", "ssh://me@[::1]:2222"]
  expect(hosts.filter((host) => !isHost(host))).toEqual([])
  const others = ["", "-oProxyCommand=x", "me@-vm", "vm;x", "$(x)", "`x`@vm", "vm x", "vm\n", "vm:~/project", "a'b"]
  expect(others.filter(isHost)).toEqual([])
})
