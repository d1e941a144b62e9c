import { FastCheck } from "effect"
import { expect, it } from "vitest"
import { wrap, wrapLine } from "../../src/cli/support/wrap.ts"
import { droppedText } from "../../src/cli/transfer/dropped.ts"

const terminal = { isTTY: true, columns: 31 }

it("breaks prose at spaces on a terminal, and leaves a pipe's text and indented lines alone", () => {
  const text = "error: acpmux needs a newer git than the one that is here\n  a listed file with a very long name.txt"
  expect(wrap(text, terminal)).toBe(
    "error: acpmux needs a newer\ngit than the one that is here\n  a listed file with a very long name.txt",
  )
  expect(wrap(text, { isTTY: false, columns: 31 })).toBe(text)
})

it.each([
  ["To release it:", "acpmux queue fix-login --resume", ""],
  ["Attach there:", "ACPMUX_SOCKET='/a b/s' acpmux attach fix", ""],
  ["Log in with:", "claude-agent-acp --cli auth login", ""],
  ["The agent asks:", "rm -rf build && echo all of it is gone", ""],
  ["Put them aside by", "`git stash --include-untracked`.", "Then try again."],
  ["There are changes in", "/home/ann/My Projects/the app,", "so nothing moved."],
  ["There are changes in", "~/My Projects/the big new app", ""],
])("keeps what follows %j on one line", (...parts) => {
  const lines = parts.filter(Boolean)
  expect(wrapLine(lines.join(" "), 30)).toEqual(lines)
})

it("changes nothing but spaces", () => {
  const word = FastCheck.constantFrom("a", "word", "it's", '"', "`", "'", "/p", ":", "see:", "acpmux", "é😀", "\t", "")
  FastCheck.assert(
    FastCheck.property(FastCheck.array(word, { maxLength: 60, size: "max" }), (words) => {
      const text = words.join(" ").trimEnd()
      expect(wrapLine(text, 12).join(" ").split(/ +/)).toEqual(text.split(/ +/))
    }),
    { seed: 1 },
  )
})

it("sums up what a guard dropped, and names what the person would miss", () => {
  const routine = { "queue-operation": 4, permissionMode: 1, "attachment/skill_listing": 1 }
  expect(droppedText({})).toBe("")
  expect(droppedText(routine)).toBe("the agent's saved permissions, settings and system context")
  expect(droppedText({ ...routine, "attachment/goal_status": 1, schedule: 1, unreadable: 2 })).toMatch(
    /context; its goal; 1 schedule, which will not run again; 2 unreadable lines/,
  )
})
