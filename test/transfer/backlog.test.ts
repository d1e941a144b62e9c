import { expect, test } from "vitest"
import { Backlog } from "../../src/layers/transfer/backlog.ts"

test("a log may leave 128 MiB waiting at once, however much passes through its queue", () => {
  const backlog = new Backlog()
  const half = "x".repeat(64 * 2 ** 20)
  const follow = (kind, turnId, line) =>
    backlog.follow({ seq: backlog.lastSeq + 1, at: 0, dir: "mux", kind, msg: { turnId, text: "Go" }, line })

  for (const turnId of ["a", "b", "a"]) expect(follow("queued", turnId, half)).toBeUndefined()
  follow("queue_removed", "a", "")
  expect(follow("queued", "c", half)).toBeUndefined()
  expect(follow("queued", "d", "x")).toContain("over 128 MiB")
})
