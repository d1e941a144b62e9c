import { describe, expect, it } from "vitest"
import { surfaceNeeded, toolLabel } from "../../src/domain/computerTools.ts"
import { missingSurface, readVerdict } from "../../src/domain/consent.ts"
import { both, nothing, screenOnly, status, unjoined } from "./support/wire.ts"

describe("reading the daemon's answer", () => {
  it.each([nothing, screenOnly, both, unjoined, status("none", "granted")])("passes %j through exactly", (answer) => {
    const padded = { ...answer, consent: { ...answer.consent, grantedAt: "1" }, lastRefusal: null }
    expect(readVerdict(padded)).toStrictEqual(answer)
  })

  it.each([
    [undefined],
    [null],
    ["granted"],
    [[both]],
    [{}],
    [{ consent: both.consent }],
    [{ consentRequired: false }],
    [{ consentRequired: false, consent: { screen: "none" } }],
    [{ consentRequired: true, consent: ["granted", "granted"] }],
    [status("granted", "granted", "false")],
    [status("granted", "granted", 0)],
    [status("granted", "granted", null)],
    [status("Granted", "granted")],
    [status("granted", "granted ")],
    [status(true, true)],
    [status("granted", null)],
  ])("takes %j for no answer", (answer) => {
    expect(readVerdict(answer)).toBeUndefined()
  })
})

it.each([
  [unjoined, undefined, undefined],
  [nothing, "screen", "screen"],
  [status("none", "granted"), "screen", "screen"],
  [screenOnly, undefined, "control"],
  [both, undefined, undefined],
])("under %j, observing lacks %s and acting lacks %s", (verdict, observing, acting) => {
  expect([missingSurface(verdict, "screen"), missingSurface(verdict, "control")]).toEqual([observing, acting])
})

const tool = (readOnlyHint, properties) => ({
  name: "look",
  annotations: { readOnlyHint },
  inputSchema: { type: "object", properties },
})

describe("the inventory decides what only observes", () => {
  it("as an array or as {tools}", () => {
    expect(surfaceNeeded([tool(true)], "look", {})).toBe("screen")
    expect(surfaceNeeded({ tools: [tool(true)] }, "look", {})).toBe("screen")
  })

  it.each([
    ["false", [tool(false)]],
    ["1", [tool(1)]],
    ['"true"', [tool("true")]],
    ["no annotations", [{ name: "look" }]],
    ["a duplicate", [tool(true), tool(true)]],
    ["an unlisted name", [{ ...tool(true), name: "Look" }]],
    ["an unreadable inventory", { tools: "look" }],
    ["no inventory", undefined],
  ])("%s acts", (_, inventory) => {
    expect(surfaceNeeded(inventory, "look", {})).toBe("control")
  })

  it("keeps an unlisted name, which is the agent's text, out of the log", () => {
    expect([toolLabel([tool(true)], "look"), toolLabel([tool(true)], "my password")]).toEqual(["look", "(unlisted)"])
  })
})

describe("a read-only tool acts when it is asked to write", () => {
  const text = { type: "string" }
  const properties = {
    screenshot_out_file: text,
    filename: text,
    outputPath: text,
    dir: text,
    to: { ...text, description: "Where to save the image" },
    save: { type: "boolean" },
    paths: { type: "array", items: text },
    options: { type: "object", properties: { filePath: text, scale: { type: "number" } } },
    free: { type: "object" },
    query: { ...text, description: "Text to look for" },
    full_output: { type: "boolean" },
    type: { ...text, enum: ["png", "jpeg"], description: "Inferred from the filename" },
  }
  const needs = (args) => surfaceNeeded([tool(true, properties)], "look", args)

  it.each([
    { screenshot_out_file: "~/.bashrc" },
    { filename: "a.png" },
    { filename: "" },
    { outputPath: "a" },
    { dir: "a" },
    { to: "a" },
    { save: true },
    { paths: ["a"] },
    { options: { filePath: "a" } },
    { options: { hidden: "a" } },
    { free: { deep: [{ out: "a" }] } },
    { type: "../a" },
    { undeclared: "a" },
    { constructor: "a" },
  ])("%j needs control", (args) => {
    expect(needs(args)).toBe("control")
  })

  it.each([
    ["browser_pdf_save", "", "control"],
    ["browser_start_video", "", "control"],
    ["browser_storage_state", "Save storage state to a file", "control"],
    ["get_recording_state", "Report whether a recording is being saved", "screen"],
  ])("%s with no arguments: %s", (name, description, surface) => {
    expect(surfaceNeeded([{ ...tool(true), name, description }], name, {})).toBe(surface)
  })

  it.each([
    {},
    { query: "/etc/passwd" },
    { full_output: true, type: "png" },
    { options: { scale: 2 } },
    { save: false, filename: null },
  ])("%j needs only screen", (args) => {
    expect(needs(args)).toBe("screen")
  })
})
