import * as Either from "effect/Either"
import { InvalidParams } from "../../domain/errors.ts"
import { limits } from "../../domain/limits.ts"
import type { Summary } from "../../domain/summary.ts"
import { abbreviate } from "../../domain/text.ts"
import type { Chat } from "../../services/Chats.ts"

const pageRows = 2000

/** An agent or a client can make a summary as large as it likes, and that must not cost anyone the list. */
function fitted(summary: Summary): { readonly row: Summary; readonly bytes: number } {
  const bytes = Buffer.byteLength(JSON.stringify(summary))
  if (bytes <= limits.pageBytes) return { row: summary, bytes }
  const shorten = (_: string, value: unknown): unknown => (typeof value === "string" ? abbreviate(value, 1000) : value)
  const text = JSON.stringify({ ...summary, tags: {}, movedTo: summary.movedTo && {} }, shorten)
  return { row: JSON.parse(text) as Summary, bytes: Buffer.byteLength(text) }
}

/** Pages go by id, newest first, so that a chat which changes between two of them is neither missed nor repeated. */
export function listPage(
  chats: ReadonlyArray<Chat>,
  cursor: string | undefined,
  summary: (chat: Chat) => Summary,
): Either.Either<{ sessions: Array<Summary>; nextCursor?: string }, InvalidParams> {
  if (cursor !== undefined && !cursor.startsWith("before:")) {
    return Either.left(new InvalidParams({ message: "cursor is not one that a list gave" }))
  }
  const before = cursor?.slice("before:".length)
  const rest = chats.filter(({ id }) => before === undefined || id < before).sort((a, b) => (a.id < b.id ? 1 : -1))
  const page: Array<Summary> = []
  let bytes = 0
  for (const chat of rest.slice(0, pageRows)) {
    const next = fitted(summary(chat))
    bytes += next.bytes
    if (bytes > limits.pageBytes && page.length > 0) break
    page.push(next.row)
  }
  const more = page.length < rest.length ? { nextCursor: `before:${page.at(-1)?.sessionId}` } : {}
  return Either.right({ sessions: page.sort((a, b) => b.updatedAt - a.updatedAt), ...more })
}
