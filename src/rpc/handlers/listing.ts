import * as Either from "effect/Either"
import { InvalidParams } from "../../domain/errors.ts"
import type { Summary } from "../../domain/summary.ts"
import type { Chat } from "../../services/Chats.ts"

const pageRows = 2000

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
  for (let rows = 0; rows < pageRows && page.length < rest.length; ) {
    const next = summary(rest[page.length] as Chat)
    page.push(next)
    rows += 1 + next.queued
  }
  const more = page.length < rest.length ? { nextCursor: `before:${page.at(-1)?.sessionId}` } : {}
  return Either.right({ sessions: page.sort((a, b) => b.updatedAt - a.updatedAt), ...more })
}
