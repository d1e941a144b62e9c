// What `acpmux desktop` shows: a live panel with keys on a terminal, and elsewhere a line for each change.
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { surfaces } from "../../domain/surfaces.ts"
import type { Desktop, DesktopView } from "../../layers/consent/desktop/desktop.ts"
import { oneLine, paint, print, printRaw, type Style } from "../support/output.ts"
import { CliError } from "../support/runVerb.ts"
import { wrapAt } from "../support/wrap.ts"
import { type Row, statusRows, timeText, useText } from "./describe.ts"

const keys = "s grant screen   g grant screen and control   r revoke everything   q quit"
const labelWidth = 14

function rowsOf({ status, lastUse, trouble }: DesktopView): ReadonlyArray<Row> {
  const away: Row = ["daemon", "not answering, so every call is refused. To start it: acpmux host status"]
  return [
    ...(status === undefined ? [away] : statusRows(status)),
    ...(lastUse === undefined ? [] : [["last use", `${useText(lastUse)}, at ${timeText(lastUse.at)}`] as const]),
    ...(trouble === undefined ? [] : [["trouble", trouble] as const]),
  ]
}

const rowText = ([label, text]: Row): string => label.padEnd(labelWidth) + wrapAt(labelWidth, oneLine(text))

function styleOf([label, text]: Row): Style | undefined {
  if (["daemon", "problem", "trouble"].includes(label) || (label === "in use" && text !== "no")) return "red"
  return /^(granted|allowed)/.test(text) && label !== "team" ? "yellow" : undefined
}

/** Draws on each change, at most ten times a second. */
const follow = (desktop: Desktop, draw: (rows: ReadonlyArray<Row>) => Effect.Effect<unknown>): Effect.Effect<never> =>
  Effect.gen(function* () {
    yield* desktop.changed.close
    const view = yield* desktop.view
    yield* draw(rowsOf(view))
    yield* Effect.sleep("100 millis")
    // A daemon that was only frozen comes back without a word.
    if (view.status !== undefined) yield* desktop.changed.await
  }).pipe(Effect.forever)

export function printChanges(desktop: Desktop): Effect.Effect<never> {
  let shown: ReadonlyArray<string> = []
  return follow(desktop, (rows) => {
    const lines = rows.map(rowText)
    const fresh = lines.filter((line) => !shown.includes(line))
    shown = lines
    return Effect.forEach(fresh, print)
  })
}

const revokeLost = new CliError({
  message: "the daemon did not confirm the revoke, so the grants may still be stored. Run: acpmux host consent revoke",
})

/** Ends when the person quits, and any revoke of theirs is stored. */
export const showPanel = (
  desktop: Desktop,
  heading: string,
  advice: string,
): Effect.Effect<void, CliError, Scope.Scope> =>
  Effect.gen(function* () {
    const forkGrant = yield* FiberSet.makeRuntime()
    const revokes = yield* FiberSet.make()
    const forkRevoke = yield* FiberSet.runtime(revokes)()
    const quit = Effect.unsafeMakeLatch(false)
    let note = advice

    function act(
      action: Effect.Effect<unknown, { readonly message: string }>,
      fork = forkGrant,
      failed = "Refused",
    ): void {
      const noted = Effect.match(action, {
        onFailure: ({ message }) => `${failed}: ${message}`,
        onSuccess: () => advice,
      })
      fork(
        Effect.map(noted, (text) => {
          note = text
          desktop.changed.unsafeOpen()
        }),
      )
    }

    /** A paste or an escape sequence grants nothing, but a revoke counts wherever it stands. */
    function onKeys(chunk: Buffer): void {
      const typed = chunk.toString()
      if (/r/i.test(typed) && !typed.startsWith("\x1b")) {
        note = "Revoked. Waiting for the daemon to store it."
        act(desktop.revokeAll, forkRevoke, "Error")
      } else if (typed === "s") act(desktop.grant("screen"))
      else if (typed === "g") act(Effect.forEach(surfaces, desktop.grant))
      else if (typed === "q" || typed.includes("\x03") || typed.includes("\x04")) quit.unsafeOpen()
    }

    const redraw = (): void => desktop.changed.unsafeOpen()
    yield* Effect.acquireRelease(
      Effect.suspend(() => {
        process.stdin.setRawMode(true).on("data", onKeys)
        process.stdout.on("resize", redraw)
        return printRaw("\x1b[?1049h\x1b[?25l")
      }),
      () =>
        Effect.suspend(() => {
          process.stdin.off("data", onKeys).pause()
          process.stdout.off("resize", redraw)
          // A terminal that has hung up has no mode to restore.
          return Effect.zipRight(
            Effect.ignore(Effect.try(() => process.stdin.setRawMode(false))),
            printRaw("\x1b[?25h\x1b[?1049l"),
          )
        }),
    )

    const painted = (row: Row): string => {
      const style = styleOf(row)
      const text = rowText(row)
      return style === undefined ? text : paint(style, text)
    }
    const draw = (rows: ReadonlyArray<Row>) => {
      const lines = [
        paint("bold", oneLine(heading)),
        "",
        ...rows.map(painted),
        "",
        paint("dim", keys),
        "",
        wrapAt(0, oneLine(note)),
      ]
      return printRaw(`\x1b[H${lines.join("\n").replaceAll("\n", "\x1b[K\n")}\x1b[J`)
    }
    const stored = Effect.timeoutFail(FiberSet.awaitEmpty(revokes), {
      duration: "10 seconds",
      onTimeout: () => revokeLost,
    })
    yield* Effect.raceFirst(follow(desktop, draw), Effect.zipRight(quit.await, stored))
  })
