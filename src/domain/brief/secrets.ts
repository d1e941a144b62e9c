// Finds secrets by their shape, and masks them. Every pattern takes linear time.
import { stripVTControlCharacters } from "node:util"
import type { Redactions } from "../handoff.ts"
import { byName, besideName, type Span } from "./namedSecrets.ts"

const marker = /\[redacted:([a-z0-9-]+)\]/g

const providerTokens = [
  /sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}/,
  /sk-[A-Za-z0-9]{20,}[\w-]*/,
  /[sr]k_(?:live|test)_\w{12,}/,
  /whsec_[\w+/=]{20,}/,
  /gh[pousr]_[A-Za-z0-9]{20,}\w*/,
  /github_pat_\w{20,}/,
  /gl(?:pat|rt|dt|ptt)-[\w.-]{18,}[\w-]/,
  /(?:AKIA|ASIA)[A-Z0-9]{16}\b/,
  /AIza[\w-]{30,}/,
  /ya29\.[\w.-]{20,}[\w-]/,
  /GOCSPX-[\w-]{20,}/,
  /(?:xox[a-z]|xapp)-\d[\w-]{10,}/,
  /(?:npm|hf|gsk|r8|sbp|nfp|lin_api|ntn|shp(?:at|ca|pa|ss)|do[opr]_v1)_[A-Za-z0-9]{30,}/,
  /(?:xai|pplx|nvapi|tskey-[a-z]{3,8})-(?=[a-z-]{0,30}[A-Z\d])[\w-]{30,}/,
  /pypi-Ag[\w-]{40,}/,
  /hv[sb]\.[\w-]{24,}/,
  /dapi[0-9a-f]{32}/,
  /SG\.[\w-]{16,}\.[\w-]{16,}/,
  /AGE-SECRET-KEY-1[A-Z0-9]{50,}/,
  /\d{8,10}:AA[\w-]{30,}/,
]

/** Where a pattern has a group, the secret is that group, which ends the match. */
const shapes: ReadonlyArray<readonly [kind: string, pattern: RegExp]> = [
  // A token may follow an escape, as in "\nghp_…" or "%3Dghp_…".
  [
    "api-token",
    new RegExp(
      String.raw`(?<=^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2})(?:${providerTokens.map(({ source }) => source).join("|")})`,
      "g",
    ),
  ],
  ["jwt", /(?<=^|[^\w-]|\\[nrt]|%[0-9A-F]{2})eyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]*){1,3}/g],
  ["webhook", /(?:hooks\.slack\.com\/services|discord(?:app)?\.com\/api\/webhooks)\/([\w/-]{20,})/g],
  [
    "authorization",
    /authorization\\?["']?\]?[ \t]{0,8}[:=,][ \t]{0,8}\\?["'`]?(?:bearer|basic|token|bot|apikey) +([\w.~+/=:-]{8,})/gi,
  ],
  ["authorization", /\bbearer +((?=[a-z._-]{0,40}\d)[\w.~+/=-]{12,}|[a-z]{24,}\b)/gi],
  ["cookie", /\b(?:Set-)?Cookie: ?([\w.-]{1,80}=[^\s"'$`{]{8,}(?:; ?[\w.-]{1,80}=[^\s"';]*)*)/gi],
  [
    "url-password",
    /:\/\/[^\s:/"'<>[]{0,128}:(?![$%]\{|\$[A-Z_(]|[<{*[]|\d{1,5}[/?#,])([^\s"'<>]{1,256}?)(?=@[\w.[-][^\s@/"']{0,256}(?:[\s/"']|$))/g,
  ],
  ["url-password", /https?:\/\/([\w-]{24,256})(?=(?::|:x-oauth-basic)?@)/g],
  ["password", /\bIDENTIFIED (?:WITH \w{1,40} )?BY '(?![$<%?])([^'\n]{3,200})(?=')/gi],
  ["password", /<password>(?![$<{])([^<\s]{4,200})(?=<\/password>)/gi],
  [
    "password",
    /\becho ["']?(?![$<-])([^\s"']{4,200})(?=["']? ?\| ?(?:sudo -S|[^\n|]{0,200}--(?:password-stdin|with-token)))/g,
  ],
  ["password", /\bcurl [^\n]{0,300}?(?<= )(?:-u ?|--user[ =])["']?[^\s:]{1,100}:(?![$<[])([^\s"']{3,})/g],
  [
    "password",
    /\b(?:(?:mysql\w{0,5}|mariadb) [^\n&|;]{0,200}?(?<= )-p|(?:sshpass|docker login)[^\n&|;]{0,200}? -p ?|redis-cli[^\n&|;]{0,200}? -a )["']?(?![$<[])([^\s"']{3,})/g,
  ],
]

function* byShape(text: string): Iterable<Span> {
  for (const [kind, pattern] of shapes) {
    for (const { 0: whole, 1: secret = whole, index } of text.matchAll(pattern)) {
      yield { start: index + whole.length - secret.length, end: index + whole.length, kind }
    }
  }
}

const keyEdge = /-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----/g
const keyMaterial = /[A-Za-z0-9+/]{32}/

/** Also a key with only one edge left, as `head` and `tail` print it. */
function* privateKeys(text: string): Iterable<Span> {
  const edges = [...text.matchAll(keyEdge)]
  const runOf = (lines: Array<string>): number => {
    const isKeyLine = (line: string, index: number): boolean =>
      index === 0 || keyMaterial.test(line) || /^\S{0,8}\s*(?:[A-Za-z0-9+/]+=+|Proc-Type:.*|DEK-Info:.*)?$/.test(line)
    const others = lines.findIndex((line, index) => !isKeyLine(line, index))
    return (others === -1 ? lines : lines.slice(0, others)).join("\n").length
  }
  for (const [at, { 0: edge, 1: side, index }] of edges.entries()) {
    const previous = edges[at - 1]
    const next = edges[at + 1]
    let start = index
    let end = index + edge.length
    if (side === "BEGIN" && next?.[1] === "END" && next.index - end < 16_384) end = next.index + next[0].length
    else if (side === "BEGIN") end += runOf(text.slice(end, next?.index).split("\n"))
    else
      start -= runOf(
        text
          .slice(previous ? previous.index + previous[0].length : 0, start)
          .split("\n")
          .reverse(),
      )
    if (keyMaterial.test(text.slice(start, end))) yield { start, end, kind: "private-key" }
  }
}

/** Without colour codes and control characters, which could hide a secret or steer a terminal. */
export const plain = (text: string): string =>
  stripVTControlCharacters(text)
    .replace(/\r\n?/g, "\n")
    // oxlint-disable-next-line no-control-regex -- removing control characters is the point
    .replace(/[\x00-\x08\x0b-\x1f\x7f\ufeff]/g, "")
    .replace(/\p{Surrogate}/gu, "\ufffd")

export const findSecrets = (text: string): Array<Span> => [
  ...privateKeys(text),
  ...byShape(text),
  ...byName(text),
  ...besideName(text),
]

/** Overlapping spans become one marker, of the kind that starts first. Markers already there stay whole. */
export function maskSpans(text: string, spans: ReadonlyArray<Span>): string {
  if (spans.length === 0) return text
  const earlier = [...text.matchAll(marker)].map(({ 0: whole, 1: kind = "", index }) => ({
    start: index,
    end: index + whole.length,
    kind,
  }))
  let masked = ""
  let done = 0
  for (const { start, end, kind } of [...earlier, ...spans].sort((a, b) => a.start - b.start)) {
    if (start >= done) masked += `${text.slice(done, start)}[redacted:${kind}]`
    done = Math.max(done, end)
  }
  return masked + text.slice(done)
}

export function mask(raw: string): string {
  const text = plain(raw)
  return maskSpans(text, findSecrets(text))
}

export function countRedactions(text: string): Redactions {
  const counts = new Map<string, number>()
  for (const [, kind = ""] of text.matchAll(marker)) counts.set(kind, (counts.get(kind) ?? 0) + 1)
  return Object.fromEntries(counts)
}
