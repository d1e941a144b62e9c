// The last pass over all that may enter a capsule: our patterns, secretlint's rules, and repeats of what they found.
import type { rules } from "@secretlint/secretlint-rule-preset-recommend"
import * as Effect from "effect/Effect"
import { quote } from "../../domain/brief/markup.ts"
import { findSecrets, maskSpans, plain } from "../../domain/brief/secrets.ts"
import type { Span } from "../../domain/brief/namedSecrets.ts"

type Rule = (typeof rules)[number]
type RuleContext = Parameters<Rule["create"]>[0]
type Source = Parameters<NonNullable<ReturnType<Rule["create"]>["file"]>>[0]

/** With the first, a comment in the text could switch the others off. The rest mask a whole URL; ours, its password. */
const unused = /filter-comments|basicauth|database-connection-string/

/** The rules are run directly, because secretlint's engine keeps a profile of every run for the life of the process. */
async function lint(content: string): Promise<Array<Span>> {
  const preset = await import("@secretlint/secretlint-rule-preset-recommend")
  const spans: Array<Span> = []
  for (const rule of preset.rules.filter(({ meta }) => !unused.test(meta.id))) {
    const kind = rule.meta.id.replace("@secretlint/secretlint-rule-", "")
    const context: RuleContext = {
      sharedOptions: {},
      createTranslator: () => (messageId, data) => ({ message: "", messageId: String(messageId), data }),
      ignore: () => {},
      report({ range: [start, end], message: { data } }) {
        // A range can end before the secret does.
        const values = Object.values(data ?? {}).filter((value) => typeof value === "string")
        const ends = values.map(
          (value) => start + content.slice(start, end + 2 * value.length + 100).indexOf(value) + value.length,
        )
        spans.push({ start, end: Math.max(end, ...ends), kind })
      },
    }
    const source = { content, filePath: "capsule.txt", ext: ".txt", contentType: "text" } as Source
    await rule.create(context, {}).file?.(source)
  }
  return spans
}

const mostRepeated = 500

/** Gives the function that turns each of these texts into what a capsule may hold. */
export const redactor = Effect.fnUntraced(function* (rawTexts: Iterable<string>) {
  const texts = [...new Set(rawTexts)].map((raw) => {
    const text = plain(raw)
    return { raw, text, spans: findSecrets(text) }
  })
  const linted = yield* Effect.promise(() => lint(texts.map(({ text }) => text).join("\n")))
  let offset = 0
  for (const { text, spans } of texts) {
    for (const { start, end, kind } of linted) {
      const isInside = start < offset + text.length && end > offset
      if (isInside) spans.push({ start: Math.max(0, start - offset), end: Math.min(text.length, end - offset), kind })
    }
    offset += text.length + 1
  }

  // A password is known by its name in one place, and may stand bare in another.
  const kinds = new Map(
    texts.flatMap(({ text, spans }) =>
      spans.toReversed().map(({ start, end, kind }) => [text.slice(start, end), kind]),
    ),
  )
  const values = [...kinds.keys()].filter((value) => /^[!-~]{8,200}$/.test(value) && /[^A-Za-z_.-]/.test(value))
  const longestFirst = values.slice(0, mostRepeated).sort((a, b) => b.length - a.length)
  const repeats = new RegExp(longestFirst.map((value) => RegExp.escape(value)).join("|") || "(?!)", "g")

  const safe = new Map<string, string>()
  for (const { raw, text, spans } of texts) {
    for (const { 0: value, index } of text.matchAll(repeats)) {
      spans.push({ start: index, end: index + value.length, kind: kinds.get(value) ?? "password" })
    }
    safe.set(raw, quote(maskSpans(text, spans)))
  }
  return (raw: string): string => safe.get(raw) ?? ""
})
