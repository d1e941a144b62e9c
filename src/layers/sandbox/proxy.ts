// The sandbox's only way out: an HTTP proxy that connects to allowed hosts and to nothing else.
import { lookup } from "node:dns"
import { once } from "node:events"
import { createServer, type IncomingMessage, request, type Server } from "node:http"
import { request as secureRequest } from "node:https"
import { BlockList, connect, type LookupFunction, type Socket } from "node:net"
import type { Duplex } from "node:stream"
import { type Endpoint, endpointOfUrl, isAllowed, isLoopback } from "../../domain/hosts.ts"
import type { ProcessEnv } from "../../harness/Harness.ts"

const thisMachine = new BlockList()
for (const [net, bits] of [
  ["0.0.0.0", 8],
  ["127.0.0.0", 8],
  ["169.254.0.0", 16],
] as const)
  thisMachine.addSubnet(net, bits)
for (const [net, bits] of [
  ["::", 127],
  ["fe80::", 10],
] as const)
  thisMachine.addSubnet(net, bits, "ipv6")

/** Whoever owns an allowed name could point it at this machine's own services. */
const lookupElsewhere: LookupFunction = (host, options, done) =>
  lookup(host, { ...options, all: true }, (error, found) => {
    if (error) return done(error, [])
    const elsewhere = found.filter(({ address, family }) => !thisMachine.check(address, family === 6 ? "ipv6" : "ipv4"))
    done(elsewhere.length === 0 ? new Error(`${host} leads to this machine`) : null, elsewhere)
  })

const authority = ({ host, port }: Endpoint): string => `${host.includes(":") ? `[${host}]` : host}:${port}`

/** The proxy through which the user's own programs would reach this host. */
function upstreamFor(env: ProcessEnv, target: Endpoint): URL | undefined {
  const proxy = env.https_proxy || env.HTTPS_PROXY || env.http_proxy || env.HTTP_PROXY
  const exempt = (env.no_proxy || env.NO_PROXY || "").split(/[\s,]+/).map((name) => name.replace(/^\*?\./, ""))
  const isExempt = exempt.some((name) => name === "*" || `.${target.host}`.endsWith(`.${name}`))
  return !proxy || isExempt || isLoopback(target)
    ? undefined
    : new URL(proxy.includes("://") ? proxy : `http://${proxy}`)
}

async function tunnel(upstream: URL, target: Endpoint): Promise<Socket> {
  const login = Buffer.from(decodeURIComponent(`${upstream.username}:${upstream.password}`)).toString("base64")
  const headers = { host: authority(target), ...(upstream.username && { "proxy-authorization": `Basic ${login}` }) }
  const send = upstream.protocol === "https:" ? secureRequest : request
  const asking = send(upstream.origin, { method: "CONNECT", path: authority(target), headers, agent: false }).end()
  const [{ statusCode }, socket, head] = (await once(asking, "connect")) as [IncomingMessage, Socket, Buffer]
  socket.unshift(head)
  if (statusCode === 200) return socket
  socket.destroy()
  throw new Error(`the proxy at ${upstream.host} answered ${statusCode}`)
}

export async function dial(env: ProcessEnv, target: Endpoint): Promise<Socket> {
  const upstream = upstreamFor(env, target)
  if (upstream !== undefined) return tunnel(upstream, target)
  const lookups = isLoopback(target) ? {} : { lookup: lookupElsewhere }
  const socket = connect({ ...target, ...lookups, autoSelectFamily: true, allowHalfOpen: true, noDelay: true })
  await once(socket, "connect")
  return socket
}

/** Joins two sockets. The outer one never outlives the inner. */
export function splice(inner: Duplex, outer: Socket): void {
  outer.on("error", () => inner.destroy())
  inner.on("close", () => outer.destroy())
  if (inner.destroyed) outer.destroy()
  inner.pipe(outer)
  outer.pipe(inner)
}

const notAllowed = (target: Endpoint | undefined): string =>
  target === undefined
    ? "acpmux sandbox: this is a proxy, and the request names no host\n"
    : `acpmux sandbox: ${authority(target)} is not in sandbox.allowHosts\n`

const unreachable = (error: unknown): string => `acpmux sandbox: ${error instanceof Error ? error.message : ""}\n`

/** It does not listen: hand it each client with `emit("connection", socket)`. */
export function makeProxy(env: ProcessEnv, allowed: ReadonlyArray<Endpoint>): Server {
  const server = createServer((incoming, reply) => {
    const url = incoming.url ?? ""
    const target = endpointOfUrl(url)
    if (target === undefined || !isAllowed(allowed, target)) return void reply.writeHead(403).end(notAllowed(target))
    const fail = (error: unknown) =>
      reply.headersSent ? reply.destroy() : reply.writeHead(502).end(unreachable(error))
    const { host, pathname, search } = new URL(url)
    const options = { method: incoming.method, path: pathname + search, headers: { ...incoming.headers, host } }
    dial(env, target)
      .then((socket) => {
        if (incoming.socket.destroyed) return void socket.destroy()
        reply.on("close", () => socket.destroy())
        const outgoing = request({ ...options, createConnection: () => socket }).on("error", fail)
        incoming.pipe(outgoing)
        return once(outgoing, "response").then(([answer]: Array<IncomingMessage>) =>
          answer?.on("error", fail).pipe(reply.writeHead(answer.statusCode ?? 502, answer.rawHeaders)),
        )
      })
      .catch((error) => reply.writableEnded || fail(error))
  })

  return server.on("connect", ({ url }, client, head) => {
    const target = endpointOfUrl(`https://${url}`)
    const refuse = (status: string, why: string) =>
      client.end(`HTTP/1.1 ${status}\r\nContent-Length: ${Buffer.byteLength(why)}\r\n\r\n${why}`).resume()
    if (target === undefined || !isAllowed(allowed, target)) return void refuse("403 Forbidden", notAllowed(target))
    dial(env, target).then(
      (socket) => {
        client.write("HTTP/1.1 200 Connection Established\r\n\r\n")
        client.unshift(head)
        splice(client, socket)
      },
      (error) => refuse("502 Bad Gateway", unreachable(error)),
    )
  })
}
