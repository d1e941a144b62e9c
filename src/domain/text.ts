/** The start of a text on one line, for lists and summaries. */
export function abbreviate(text: string, length: number): string {
  const line = text
    .slice(0, length * 4)
    .replace(/\s+/g, " ")
    .trim()
  const isWhole = line.length <= length && text.length <= length * 4
  return isWhole ? line : `${line.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…`
}

/** A word that a POSIX shell reads back as exactly this text. */
export const shellQuote = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`

/** With commas between the thousands. `toLocaleString` takes 14 ms to load its data. */
export const grouped = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ",")
