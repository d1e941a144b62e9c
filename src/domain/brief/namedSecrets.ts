// Finds secrets that have no shape of their own, by the name that they are given. Every pattern takes linear time.

export interface Span {
  readonly start: number
  readonly end: number
  readonly kind: string
}

const passwordWords = "pass(?:word|wd|phrase)|[_-]pass|[_-]pwd?|\\bpass|\\bpw"
const keyWords =
  "secret|token|credentials?|_auth|(?:api|access|private|auth|account|signing|encryption|master|license|service|app|admin|role|session)[_ -]?key|_key"
const assignment = new RegExp(
  String.raw`(?<word>(?<password>${passwordWords})|${keyWords})(?:[_-]?(?:key|base|value|prod|dev|\d)){0,4}(?<suffix>(?:_[a-z]{1,20}){0,3})\b` +
    String.raw`(?<sign>\\?["'\x60*]{0,2}\]?(?:: ?(?:string|str) ?(?==))?[ \t]{0,40}(?::=|=>|[:=])\*{0,2}[ \t]{0,40}|(?: for [\w .-]{1,40}?)? (?:is|was|to):? | )` +
    String.raw`(?=(?<quote>\\?["'\x60])(?!\k<quote>)(?<quoted>(?:\\.|[^\n\\]){1,4096}?)\k<quote>|["']?(?<bare>[^\s"'\x60]{1,4096}))`,
  "dgi",
)

const standIn =
  /^(?:\$[{(]|\$[a-z_]\w*(?:$|[-/.:$[])|[<{[(]|%[s({]|\.{3}|…|\*{3}|x{4}|your[_ -]|~?\.{0,2}\/[\w.-]{1,12}\/|[=>]|\/\^)|\$\{|^https?:|^\d+:\d+/i
const codeWord =
  /^(?:string|str|text|number|int|bool(?:ean)?|bytes|any|unknown|true|false|null|nil|none|undefined|required|optional|await|new|self|this|varchar|hidden|empty|missing|invalid|incorrect|expired|include|same-origin|omit)$/i
/** `userPassword` is a variable, and `mysecretpassword` is not. */
const variableName =
  /(?:(?:^|[^a-z])(?:pass(?:word|wd)?|secret|token|key)|Pass(?:word|wd)?|Secret|Token|Key|PASSWORD|SECRET|TOKEN|KEY)s?$/
const aboutSecret =
  /_(?:FILE|PATH|DIR|UR[LI]|NAME|ID|ARN|TYPE|ALG\w*|HASH\w*|VERSION|TTL|EXPIR\w*|LIFETIME|TIMEOUT|ENDPOINT|PREFIX|REGEX|PATTERN)$/
const expression = /^[!&*@]?[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[A-Za-z_$][A-Za-z_$]*\d{0,3})*(?:[(<[].*|!?)$/
const looksRandom = (value: string): boolean =>
  value.length >= 6 && /\d/.test(value) && /[a-z]/i.test(value) && !/^[A-Za-z_$.]+\d{0,3}[(<[]/.test(value)
/** Names with digits in them, as in `base64.b64encode(raw)` or `ed25519.Ed25519PrivateKey`. */
const qualifiedName = /^[a-z_]+\d{0,5}(?:\.[A-Za-z_]\w{0,30}){1,5}(?:\(|(?<=Key)$)/
const isGitOrUuid = /^(?:[0-9a-f]{40}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$/

/** `NAME=value` in all its spellings, unless the value is code, a type or a placeholder. */
export function* byName(text: string): Iterable<Span> {
  const search = new RegExp(assignment)
  for (let match = search.exec(text); match !== null; match = search.exec(text)) {
    const { groups = {}, indices, index } = match
    const { word = "", password, suffix = "", sign = "", quoted, bare = "" } = groups
    const name = /[\w-]*$/.exec(text.slice(Math.max(0, index - 40), index))?.[0] + word
    const inQuery = /[?&]$/.test(text.slice(0, index + word.length - name.length).slice(-1))
    const value = quoted ?? (inQuery ? bare.replace(/&.*/, "") : bare).replace(/(?<![,;:.)}\]\\])[,;:.)}\]\\]+$/, "")
    const [start = 0] = indices?.groups?.[quoted === undefined ? "bare" : "quoted"] ?? []
    if (
      value.length < 4 ||
      standIn.test(value) ||
      qualifiedName.test(value) ||
      ((codeWord.test(value) || variableName.test(value)) && !/\d/.test(value))
    )
      continue

    const isSetting = (sign === "=" && !/[a-z]/.test(name)) || name.startsWith("--") || inQuery
    const isRandom = looksRandom(value) && !/\s/.test(value)
    const endsLine = /^[ \t]*(?:\n|$)/.test(text.slice(start + value.length, start + value.length + 40))
    const isLongEnough = password !== undefined || value.length >= 8
    let isSecret: boolean
    if (suffix !== "" || /^(?:pass|pw)$/i.test(word)) {
      // A looser name, as in `PASSWORD_ADMIN` or `pass`, counts only for a value that is no word.
      const isNamed =
        suffix === "" ? /[:=]/.test(sign) : isSetting && !/^_key$/i.test(word) && !aboutSecret.test(suffix)
      isSecret = isNamed && isRandom && value.length >= 8 && !(expression.test(value) && /[.:>]/.test(value))
    } else if (/^_key$/i.test(word)) {
      // Most things called a key are not secret: a cache key, a sort key, a public key.
      isSecret = isRandom && value.length >= 16 && !/[a-z]|PUB|CACHE/.test(name) && !isGitOrUuid.test(value)
    } else if (!/[:=]/.test(sign) && !name.startsWith("--")) {
      const isStated = sign !== " "
      isSecret = isRandom
        ? isLongEnough && (isStated || password !== undefined || value.length >= 20) && !/\.[a-z]{1,4}\b/.test(value)
        : isStated && password !== undefined && quoted !== undefined
    } else if (quoted !== undefined) {
      isSecret = password !== undefined || (isLongEnough && (isRandom || (!/\s/.test(value) && !/^token$/i.test(name))))
    } else if (isSetting) {
      isSecret =
        isLongEnough &&
        (isRandom ||
          (!/^-|^[\w.]+[([]|^\w+\.env\b/.test(value) && (sign !== " " || /\W/.test(value) || password !== undefined)))
    } else {
      const isPlainWord =
        endsLine &&
        /^[\w-]+$/.test(value) &&
        (sign === "=" || sign.trim() === ":") &&
        !/^[A-Z][a-z]+(?:[A-Z][a-z]+)*$/.test(value)
      isSecret =
        isLongEnough &&
        (isRandom
          ? !(expression.test(value) && /[.:>]/.test(value) && value.length < 60)
          : (password !== undefined || value.length >= 20) && (isPlainWord || (endsLine && !expression.test(value))))
    }
    if (!isSecret) continue
    yield { start, end: start + value.length, kind: password === undefined ? "named-secret" : "password" }
    // Only the end of a value can name another, so a long one is not searched again at each word.
    search.lastIndex = Math.max(search.lastIndex, start + value.length - 100)
  }
}

const secretWord = new RegExp(
  String.raw`(?<![a-z]|(?:public|pub|cache|primary|foreign|idempotency|host)[ _-])(?:pass(?:w[a-z]{1,3}|phrase)?|pwd?|secret|token|key|credentials?|auth|login|sig|signature|salt|pat|contraseña|mot de passe)(?![a-z])|密码|密钥|パスワード|пароль`,
  "gi",
)
const reach = 48
const longWord = /(?<![\w+/%.~-])[A-Za-z0-9+/][\w+/%~-]{11,8192}={0,2}(?![\w+/%~(-]|\.\w)/y

/** A generated value keeps switching between digits, capitals and small letters. Names and paths do not. */
function looksGenerated(value: string): boolean {
  if (/^(?:[0-9a-f]{32}|[0-9a-f]{48}|[0-9a-f]{64})$/.test(value)) return /\d/.test(value) && /[a-f]/.test(value)
  if (!/\d/.test(value) || !/[a-z]/.test(value) || !/[A-Z]/.test(value) || /^(?:sha\d+-|[a-z]{2,8}_)/.test(value))
    return false
  const switches = value.match(/[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])/g)?.length ?? 0
  const inWords = value.match(/[a-z]{4,}/g)?.join("").length ?? 0
  return switches >= value.length / 4 && inWords < value.length / 2.5
}

/** A generated value soon after a word for a secret, whatever the syntax or the language between them. */
export function* besideName(text: string): Iterable<Span> {
  let done = 0
  for (const { 0: word, index } of text.matchAll(secretWord)) {
    const from = index + word.length
    if (from < done) continue
    const near = text.slice(from, from + reach)
    // A hash that is called one is no secret, and nor is anything past a blank line.
    const limit = near.search(/\n\s*\n|sha\d|md5|hash|digest|checksum|fingerprint|commit|\bid\b|$/i)
    for (const { index: offset } of near.slice(0, limit).matchAll(/(?<![\w+/%.~-])[A-Za-z0-9+/]/g)) {
      longWord.lastIndex = from + offset
      const [value] = (from + offset >= done && longWord.exec(text)) || []
      if (value === undefined || !looksGenerated(value)) continue
      done = from + offset + value.length
      yield { start: from + offset, end: done, kind: "named-secret" }
    }
  }
}
