// Checks a bundle's log, record by record.
import * as Either from "effect/Either"
import { quoted } from "../../domain/bundle.ts"
import { InvalidParams } from "../../domain/errors.ts"
import { type Logged, toLogged } from "../../domain/events.ts"
import type { JsonObject } from "../../domain/json.ts"
import { type Line, lineEnd, Oversized, type Pieces, readsAlike } from "../../domain/lines.ts"
import type { Guard } from "../../domain/transfer.ts"
import { guardedMessage } from "../../harness/guardRules.ts"
import { headOf, parseRecord } from "../chats/segments.ts"
import type { Backlog } from "./backlog.ts"
import { plainWireSeq } from "./plainWireRecord.ts"

const latestDate = 8.64e15
const longestLabel = 256

/** Readers filter on the head of a line, so it must say what the whole line does. */
function hasTrueHead({ seq, dir, kind, line }: Logged): boolean {
  const head = headOf(line)
  return head?.seq === seq && head.dir === dir && head.kind === kind
}

/** Clients get a line as it is stored, so it must have nothing around its record. */
const isPlainLine = (bytes: Buffer, { line }: Logged): boolean =>
  bytes[0] === 0x7b && bytes.at(-1) === 0x7d && readsAlike(line)

/** They are in every summary of the chat, and a list of chats has to fit in a message. */
const checkLabels = ({ promptId, turnId, client }: JsonObject): string | undefined =>
  [promptId, turnId, client].some((label) => typeof label === "string" && label.length > longestLabel)
    ? "has an over-long id"
    : undefined

/** For one segment. `backlog` has followed those before it. */
export function logCheck(
  path: string,
  backlog: Backlog,
  guard: Guard | undefined,
  family: string | undefined,
): (lines: ReadonlyArray<Line>) => Either.Either<Pieces, InvalidParams> {
  function accept(line: Line): Either.Either<Buffer | string, string> {
    if (line instanceof Oversized) return Either.left(`is longer than the limit of ${line.limit / 2 ** 20} MiB`)
    const seq = plainWireSeq(line)
    if (seq !== undefined && seq > backlog.lastSeq) {
      backlog.pass(seq)
      return Either.right(line)
    }
    const record = parseRecord(line)
    if (record === undefined || !(record.at >= 0 && record.at <= latestDate)) return Either.left("is unreadable")
    if (!Number.isInteger(record.seq) || record.seq <= backlog.lastSeq || record.seq > 2 ** 48)
      return Either.left("is out of order")
    const msg = guard === undefined ? record.msg : guardedMessage(guard, family, record)
    const isUnchanged = msg === record.msg && isPlainLine(line, record) && hasTrueHead(record)
    const kept = isUnchanged ? record : toLogged({ ...record, msg }, record.seq, record.at)
    const problem = backlog.follow(kept) ?? (record.kind === "queued" ? checkLabels(msg) : undefined)
    if (problem !== undefined) return Either.left(problem)
    return Either.right(isUnchanged ? line : kept.line)
  }

  return (lines) => {
    const output: Array<Buffer | string> = []
    for (const line of lines) {
      const before = backlog.lastSeq
      const accepted = accept(line)
      if (Either.isLeft(accepted)) {
        const message = `in ${quoted(path)}, the record after number ${before} ${accepted.left}`
        return Either.left(new InvalidParams({ message }))
      }
      output.push(accepted.right, lineEnd)
    }
    return Either.right(output)
  }
}
