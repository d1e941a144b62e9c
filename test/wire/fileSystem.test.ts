// The in-memory tests mean something only while that disk behaves like a real one.
import * as nodeFs from "node:fs/promises"
import { tmpdir } from "node:os"
import { describe, expect, it } from "@effect/vitest"
import { Chunk, Effect, Stream } from "effect"
import { memfs } from "memfs"
import { make } from "../../src/layers/FileSystem.ts"

const codeOf = (effect) => Effect.map(Effect.flip(Effect.scoped(effect)), ({ code }) => code)

describe.each([
  ["on disk", nodeFs],
  ["in memory", memfs({ [tmpdir()]: null }).fs.promises],
])("the file system %s", (_, promises) => {
  const fs = make(promises)
  const folder = Effect.acquireRelease(
    Effect.promise(async () => promises.realpath(await promises.mkdtemp(`${tmpdir()}/acpmux-`))),
    (path) => Effect.orDie(fs.remove(path)),
  )
  const modeOf = (path) => Effect.promise(async () => (await promises.stat(path)).mode & 0o777)

  it.scoped("replaces a file whole and privately, and leaves nothing beside it", () =>
    Effect.gen(function* () {
      const inner = `${yield* folder}/a/b`
      yield* fs.makeDirectory(inner)
      yield* fs.writeAtomic(`${inner}/file`, "a long first text")
      yield* fs.writeAtomic(`${inner}/file`, "\ufeffé")
      expect([yield* fs.readText(`${inner}/file`), yield* fs.list(inner)]).toEqual(["é", ["file"]])
      expect([yield* modeOf(inner), yield* modeOf(`${inner}/file`)]).toEqual([0o700, 0o600])
    }),
  )

  it.scoped("replaces a file from blocks, and keeps the old one if they fail", () =>
    Effect.gen(function* () {
      const root = yield* folder
      yield* fs.writeAtomic(`${root}/a`, "in several blocks")
      yield* fs.writeAtomic(`${root}/b`, fs.readBlocks(`${root}/a`, { blockBytes: 4 }))
      expect(yield* codeOf(fs.writeAtomic(`${root}/b`, fs.readBlocks(`${root}/missing`)))).toBe("ENOENT")
      expect([yield* fs.readText(`${root}/b`), yield* fs.list(root)]).toEqual(["in several blocks", ["a", "b"]])
    }),
  )

  it.scoped("never creates or links over a name, and names each failure", () =>
    Effect.gen(function* () {
      const root = yield* folder
      yield* Effect.forEach(["a", "b"], (name) => fs.writeAtomic(`${root}/${name}`, name))
      expect(yield* codeOf(fs.open(`${root}/a`, "create"))).toBe("EEXIST")
      expect(yield* codeOf(fs.link(`${root}/a`, `${root}/b`))).toBe("EEXIST")
      expect(yield* codeOf(fs.readText(`${root}/c`))).toBe("ENOENT")
      expect(yield* fs.readText(`${root}/b`)).toBe("b")
    }),
  )

  it.scoped("tells a link from its target", () =>
    Effect.gen(function* () {
      const root = yield* folder
      yield* Effect.promise(() => promises.symlink(root, `${root}/link`))
      const [followed, itself] = yield* Effect.all([fs.stat(`${root}/link`), fs.lstat(`${root}/link`)])
      expect([followed.type, itself.type, yield* fs.realPath(`${root}/link`)]).toEqual(["directory", "symlink", root])
    }),
  )

  it.scoped("writes at a position, truncates, and reads lines across blocks", () =>
    Effect.gen(function* () {
      const path = `${yield* folder}/log`
      const file = yield* fs.open(path, "write")
      yield* file.write(0, Buffer.from("first\ntorn"))
      yield* file.truncate(6)
      yield* file.write(6, Buffer.from("語語\n"))
      const lines = yield* Stream.runCollect(Stream.flattenIterables(fs.readLines(path, 100, { blockBytes: 4 })))
      expect(Chunk.toArray(lines).map(String)).toEqual(["first", "語語"])
    }),
  )
})
