import * as fc from "effect/FastCheck"

export const fuzzing = (numRuns) => ({ seed: 3, numRuns: Number(process.env.ACPMUX_FUZZ_RUNS ?? numRuns) })

export const jsonLines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("")

export const parseLines = (text) => text.split("\n").flatMap((line) => (line === "" ? [] : [JSON.parse(line)]))

export const oneOf = (words) => fc.constantFrom(...words.trim().split(/\s+/))
