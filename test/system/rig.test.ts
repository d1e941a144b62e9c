// The rig itself, without acpmux: when these fail, the fault is in the mock model or in the installed agents.
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { mockModel, realUser } from "./support/rig.ts"

test.each([
  ["claude", ["--allowedTools", "Write,Bash", "--permission-mode", "default", "-p"]],
  ["codex", ["exec", "--skip-git-repo-check", "--sandbox", "workspace-write"]],
])("plain %s follows the mock model's script", async (agent, flags) => {
  const model = await mockModel()
  const user = realUser(model)
  const note = join(user.project, "note.txt")
  model[agent].reply(
    [{ think: "A note is wanted." }, { say: "Writing." }, { write: note, content: "one\ntwo\n" }],
    { run: "tr a-z A-Z < note.txt" },
    { say: "The note is there." },
  )

  expect(await user.exec(agent, [...flags, "Write a note"])).toContain("The note is there.")
  expect(readFileSync(note, "utf8")).toBe("one\ntwo\n")
  expect(model[agent].requests).toHaveLength(3)
  expect(model[agent].requests[0].userTexts).toContain("Write a note")
  expect(model[agent].requests[2].toolResults.at(-1)).toContain("TWO")
  expect(model[agent].requests[2].text).toContain("A note is wanted.")
})
