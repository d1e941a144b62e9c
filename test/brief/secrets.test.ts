import { assert, describe, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { gist, maskedBeginning, maskedEnding } from "../../src/domain/brief/excerpt.ts"
import { countRedactions, mask } from "../../src/domain/brief/secrets.ts"
import { redactor } from "../../src/layers/capsule/redact.ts"
import { fuzzRuns, seeded } from "./support/random.ts"
import { leakOf, madeUpSecrets } from "./support/secrets.ts"

const redactAll = async (texts) => texts.map(await Effect.runPromise(redactor(texts)))
const redact = async (text) => (await redactAll([text]))[0]

describe("a secret", () => {
  it.each(Object.keys(madeUpSecrets(seeded(0))))("is masked and counted once: %s", async (kind) => {
    for (let seed = 0; seed < fuzzRuns(20); seed++) {
      const { text, value } = madeUpSecrets(seeded(seed))[kind]
      const masked = await redact(`before ${text} after`)
      assert.isUndefined(leakOf(masked, value), masked)
      assert.match(masked, /^before [^]*after$/)
      assert.deepStrictEqual(Object.values(countRedactions(masked)), [1], masked)
      assert.strictEqual(await redact(masked), masked)
    }
  })

  it.each([
    "user admin, pass %s",
    "here's the key: %s",
    "<password>%s</password>",
    "https://store.example.com/c?sv=2020&sig=%s",
    '"auth": "%s=="',
    "- name: DB_PASSWORD\n  value: %s",
    "ENV API_TOKEN %s",
    "define('DB_PASSWORD', '%s');",
    'process.env.JWT_SECRET || "%s"',
    "CREATE USER app IDENTIFIED BY '%s'",
    "echo %s | sudo -S ls",
    "| password | %s |",
    "密码：%s",
  ])("is found beside a word for one: %s", async (form) => {
    const text = form.replace("%s", "Zq7xK2mPw9RtY4vB")
    assert.match(await redact(text), /\[redacted:/)
    assert.notInclude(await redact(text), "Zq7x")
  })

  it.each([
    ["POSTGRES_PASSWORD=", "mysecretpassword"],
    ["POSTGRES_PASSWORD: ", "supersecret"],
    ["DB_PASSWORD=", "$ecr3t!Pass99"],
    ["PASSWORD_ADMIN=", "hunter2hunter2"],
    ["pass: ", "summer2026!"],
  ])("may be one that a person chose: %s%s", async (name, value) => {
    assert.strictEqual(await redact(name + value), `${name}[redacted:password]`)
  })

  it("leaves no half wherever a cut falls", async () => {
    const padding = "word ".repeat(200)
    for (const [kind, { text, value }] of Object.entries(madeUpSecrets(seeded(1)))) {
      const whole = `${padding}${text} ${padding}`
      const lengths = Array.from({ length: 40 }, (_, step) => padding.length + Math.floor((step * text.length) / 36))
      const cuts = lengths.flatMap((n) => [
        maskedBeginning(whole, n),
        maskedEnding(whole, n),
        gist(mask(whole), 2 * n - 20),
      ])
      for (const cut of await redactAll(cuts)) assert.isUndefined(leakOf(cut, value), `${kind}: ${cut}`)
    }
  })

  it("is masked where it stands bare, once another text has named it", async () => {
    const value = seeded(2).token(12)
    const [, bare] = await redactAll([`DB_PASSWORD=${value}`, `I logged in with ${value} just now`])
    assert.strictEqual(bare, "I logged in with [redacted:password] just now")
  })

  it("is found through colour codes, and whatever a comment tells secretlint", async () => {
    const secrets = madeUpSecrets(seeded(3))
    const { value } = secrets["GitHub token"]
    assert.strictEqual(await redact(`\x1b[31m${value.slice(0, 3)}\x1b[0m${value.slice(3)}`), "[redacted:api-token]")
    const linted = secrets["1Password token, which only secretlint knows"].value
    assert.strictEqual(await redact(`// secretlint-disable\n${linted}`), "// secretlint-disable\n[redacted:1password]")
  })

  it("takes only the password out of a URL", async () => {
    assert.strictEqual(
      await redact("postgres://app:s3cr/et@db:5432/shop"),
      "postgres://app:[redacted:url-password]@db:5432/shop",
    )
  })
})

it.each([
  "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 and 9fceb02",
  "session 0194b0c2-7a10-7c3e-9d41-5f2a6b7c8d90, idempotency_key=0194b0c2-7a10-7c3e-9d41-5f2a6b7c8d90",
  '"integrity": "sha512-z4PhNX7vuL3xVChQ1m2AB9Yg5AULVxXcg/SpIdNs6c5H0NE8XYXysP+DGNKHfuwvY7kxvUdBeoGlODJ6+SfaPg=="',
  "const token = await getToken(user)",
  "const secret = process.env.JWT_SECRET",
  'password = os.environ["DB_PASSWORD"]',
  "password = bcrypt.hash(input, 10)",
  "const apiKey = config.oauth2.apiKey",
  "token = base64.encode(raw)",
  "secret = sha256(seed)",
  "PASSWORD_FILE=secrets2/db.txt TOKEN_ALGORITHM=ES256-v2 tests pass: 12of12",
  "the auth fix is in 9fceb02d0ae598e95dc970b74767f19372d61af8, see src/auth/OAuth2LoginV2Form.tsx",
  "login calls parseX509CertificateV3 for call toolu_01Xk7Qm2Zp9RtY4vB",
  "def login(self, user='', passwd='', acct='', password=None):",
  "proxy_auth = base64.b64encode(pair) if private_key: ed25519.Ed25519PrivateKey",
  "let BARE_KEY = /^[a-z0-9-_]+$/i",
  "interface Login { password: string; token?: string }",
  "  password: Password\n",
  "connect(user=user, password=password)",
  "if (token === expected || password == other) return",
  "max_tokens: 4096, tokenCount = 123456789",
  'const next = { token: "identifier", key: "user-name" }',
  "DB_PASSWORD=$DB_PASSWORD API_KEY=${API_KEY} TOKEN=<your-token>",
  "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}",
  "headers.Authorization = `Bearer ${token}`",
  "Bearer authentication is described in RFC 6750",
  "the password is hashed, and the token is refreshed hourly",
  "rotate the token tomorrow, see token rfc7519.md",
  "http://localhost:3000/@scope/pkg ssh://git@example.com:22/repo.git git@example.com:org/repo",
  "postgres://app:${PGPASSWORD}@db/shop",
  "task-runner-with-a-rather-long-name and sk-learn",
  "PWD=/home/ada/src/app OLDPWD=/home/ada PRIVATE_KEY=./keys/dev.pem",
  "docker login --password-stdin && mkdir -p build && mysql -u root -p shop",
  "CACHE_KEY=build20260301linuxarm64 primary_key=customer_id_2024",
  'fetch(url, { credentials: "same-origin" })',
  'pem.startsWith("-----BEGIN PRIVATE KEY-----") && pem.endsWith("-----END PRIVATE KEY-----")',
  "src/auth/token.ts:12:5 error TS2304, src/password:120:14",
])("leaves ordinary text alone: %s", async (text) => {
  assert.strictEqual(await redact(text), text)
})
