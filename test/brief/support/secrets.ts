// Made-up secrets, built at run time so that no scanner takes this file for a leak.

/** Each is `{text, value}`: a text as it would stand in a chat, and the part of it that must not leave. */
export function madeUpSecrets({ token, chars, hex }) {
  const bare = (value) => ({ text: value, value })
  const inside = (write, value = token(20)) => ({ text: write(value), value })
  const keyBody = () => [`MII${token(61)}`, ...Array.from({ length: 6 }, () => token(64))].join("\n")
  const edge = (side) => `-----${side} RSA PRIVATE ${"KEY"}-----`
  return {
    "Anthropic API key": bare(`sk-ant-api03-${token(93)}AA`),
    "Anthropic OAuth token": bare(`sk-ant-oat01-${token(95)}`),
    "OpenAI project key": bare(`sk-proj-${token(74)}T3BlbkFJ${token(74)}`),
    "GitHub token": bare(`ghp_${token(36)}`),
    "GitHub fine-grained token": bare(`github_pat_${token(22)}_${token(59)}`),
    "GitLab token": bare(`glpat-${token(20)}`),
    "AWS key id": bare(`AKIA${chars("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 16)}`),
    "AWS secret": inside((value) => `aws_secret_access_key = ${value}`, `${token(19)}/${token(20)}`),
    "Google API key": bare(`AIza${token(35)}`),
    "Stripe key": bare(`sk_live_${token(24)}`),
    "Slack token": bare(`xoxb-${chars("123456789", 12)}-${token(24)}`),
    "Slack webhook": inside(
      (value) => `https://hooks.slack.com/services/${value}`,
      `T${token(8)}/B${token(8)}/${token(24)}`,
    ),
    "npm token": bare(`npm_${token(36)}`),
    "Hugging Face token": bare(`hf_${token(34)}`),
    "1Password token, which only secretlint knows": bare(
      `ops_${btoa(JSON.stringify({ signInAddress: "my.example.com", secretKey: token(120), srpX: hex(65) }))}`,
    ),
    JWT: bare(`eyJ${token(30)}.eyJ${token(60)}.${token(43)}`),
    "bearer header": inside((value) => `curl -H "Authorization: Bearer ${value}" localhost`),
    "basic header": inside((value) => `{"Authorization": "Basic ${value}"}`, `${token(26)}==`),
    "API key header": inside((value) => `X-Api-Key: ${value}`, hex(32)),
    cookie: inside((value) => `Cookie: sid=${value}; theme=dark`),
    "database URL": inside((value) => `postgres://app:${value}@db.internal:5432/shop`),
    "https URL": inside((value) => `https://deploy:${value}@git.example.com/shop.git`, `${token(6)}!%23${token(6)}`),
    "URL password with an at sign": inside((value) => `redis://:${value}@cache:6379`, `${token(8)}@${token(8)}`),
    "query parameter": inside((value) => `GET /v1/items?page=2&access_token=${value}&x=1`),
    "environment line": inside((value) => `export DB_PASSWORD=${value}`, `${token(7)}#${token(7)}`),
    "environment line of letters": inside((value) => `SMTP_PASS=${value}`, chars("bcdfghjklmnp", 14)),
    "vendor key": inside((value) => `MAILER_KEY=${value}`, token(32)),
    "quoted passphrase": inside((value) => `passphrase = "${value}"`, `${token(8)} horse ${token(8)}`),
    "JSON field": inside((value) => `{"client_secret": "${value}", "scope": "read"}`),
    "escaped JSON field": inside((value) => `-d "{\\"password\\":\\"${value}\\"}"`),
    "YAML field": inside((value) => `\n  password: ${value}\n`, chars("bcdfghjklmnp", 14)),
    "typed constant": inside((value) => `const apiKey: string = '${value}'`),
    flag: inside((value) => `deploy --token ${value} --force`),
    "curl user": inside((value) => `curl -s -u admin:${value} localhost`),
    "mysql password": inside((value) => `mysql -u root -p${value} shop`),
    prose: inside((value) => `the staging password is ${value}.`),
    "private key": inside((value) => `\n${edge("BEGIN")}\n${value}\n${edge("END")}\n`, keyBody()),
    "start of a private key": inside((value) => `\n${edge("BEGIN")}\n${value}\nand so on`, keyBody()),
    "end of a private key": inside((value) => `and so on\n${value}\n${edge("END")}\n`, keyBody()),
  }
}

/** Any ten characters in a row count as a leak, so half a secret does. */
export function leakOf(text, value) {
  for (let start = 0; start + 10 <= value.length; start++) {
    const piece = value.slice(start, start + 10)
    if (text.includes(piece)) return piece
  }
  return undefined
}
