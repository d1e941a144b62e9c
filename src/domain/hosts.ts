// Which hosts a confined agent may reach.
import * as Schema from "effect/Schema"

export interface Endpoint {
  /** Lower case, and an IPv6 address without its brackets. */
  readonly host: string
  readonly port: number
}

const hostRule = /^((?:\*\.)?[\w-]+(?:\.[\w-]+)*|\[[\da-f:]+\])(?::([1-9]\d{0,4}))?$/i

/** `example.com` or `*.example.com`, on ports 80 and 443 unless one is given. */
export const HostRule = Schema.String.pipe(
  Schema.filter((rule) => hostRule.test(rule) && endpointsOfRule(rule).every(({ port }) => port < 65_536), {
    message: () => 'Expected a host such as "example.com", "*.example.com" or "localhost:5432"',
    jsonSchema: { pattern: hostRule.source },
  }),
)

const bare = (host: string): string => host.toLowerCase().replace(/^\[|\]$/g, "")

export function endpointsOfRule(rule: string): ReadonlyArray<Endpoint> {
  const [, host = "", port] = hostRule.exec(rule) ?? []
  return (port === undefined ? [80, 443] : [Number(port)]).map((each) => ({ host: bare(host), port: each }))
}

export function endpointOfUrl(text: string): Endpoint | undefined {
  if (!URL.canParse(text)) return undefined
  const { protocol, hostname, port } = new URL(text)
  if (protocol !== "http:" && protocol !== "https:") return undefined
  return { host: bare(hostname), port: Number(port || (protocol === "https:" ? 443 : 80)) }
}

export const isAllowed = (allowed: ReadonlyArray<Endpoint>, { host, port }: Endpoint): boolean =>
  allowed.some(
    (rule) =>
      rule.port === port && (rule.host.startsWith("*.") ? host.endsWith(rule.host.slice(1)) : rule.host === host),
  )

export const isLoopback = ({ host }: Endpoint): boolean => /^(localhost|::1|127(\.\d+){3})$/.test(host)
