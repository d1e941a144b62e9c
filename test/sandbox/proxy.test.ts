import { once } from "node:events"
import { createServer as createHttpServer } from "node:http"
import { connect, createServer } from "node:net"
import { text } from "node:stream/consumers"
import { Either } from "effect"
import { expect, onTestFinished, test } from "vitest"
import { Config } from "../../src/domain/config.ts"
import { endpointOfUrl, endpointsOfRule, isAllowed } from "../../src/domain/hosts.ts"
import { decode } from "../../src/domain/decode.ts"
import { dial, makeProxy } from "../../src/layers/sandbox/proxy.ts"

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  return server.address().port
}

async function origin() {
  const seen = []
  const server = createHttpServer(async (request, reply) => {
    seen.push(`${request.method} ${request.headers.host}${request.url} ${await text(request)}`)
    reply.end("reached")
  })
  return { seen, port: await listening(server) }
}

/** Gives a function that sends raw bytes to a new proxy, and reads until it hangs up. */
async function proxyFor(rules, env = {}) {
  const proxy = makeProxy(env, rules.flatMap(endpointsOfRule))
  const port = await listening(
    createServer((client) =>
      proxy.emit(
        "connection",
        client.on("error", () => {}),
      ),
    ),
  )
  return (bytes) => {
    const client = connect(port, "127.0.0.1")
    client.write(bytes)
    return text(client)
  }
}

const get = (target) => `GET ${target} HTTP/1.1\r\nHost: other.test\r\nConnection: close\r\n\r\n`
const tunnelTo = (target) => `CONNECT ${target} HTTP/1.1\r\n\r\n`

test.each([
  ["Example.test", "https://example.test/", true],
  ["example.test", "http://example.test/", true],
  ["example.test", "https://example.test:22/", false],
  ["example.test", "https://a.example.test/", false],
  ["example.test", "https://example.test@other.test/", false],
  ["example.test:8443", "https://example.test/", false],
  ["*.example.test", "https://a.b.example.test/", true],
  ["*.example.test", "https://example.test/", false],
  ["*.example.test", "https://badexample.test/", false],
  ["[::1]:81", "http://[::1]:81/", true],
])("the rule %s and %s: %s", (rule, url, allowed) => {
  expect(isAllowed(endpointsOfRule(rule), endpointOfUrl(url))).toBe(allowed)
})

test.each(["*", "", "https://example.test", "example.test/path", "a.test:0", "a.test:70000", "a.test,fork"])(
  "config refuses the rule %j by name",
  (rule) => {
    const problem = Either.getOrThrow(Either.flip(decode(Config, { sandbox: { allowHosts: [rule] } })))
    expect(problem).toContain("sandbox.allowHosts.0: Expected a host")
  },
)

test("passes on a request and a tunnel to an allowed server", async () => {
  const { seen, port } = await origin()
  const host = `127.0.0.1:${port}`
  const send = await proxyFor([host])
  const post = `POST http://${host}/a?b HTTP/1.1\r\nHost: other.test\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi`
  expect(await send(post)).toMatch(/^HTTP\/1.1 200[^]*reached$/)
  expect(await send(tunnelTo(host) + get("/c"))).toMatch(/^HTTP\/1.1 200 Connection Established[^]*reached$/)
  expect(seen).toEqual([`POST ${host}/a?b hi`, "GET other.test/c "])
})

test("refuses any other server, and junk, and serves on", async () => {
  const [allowed, other] = [await origin(), await origin()]
  const send = await proxyFor([`127.0.0.1:${allowed.port}`])
  const refusal = new RegExp(`^HTTP/1.1 403[^]*127.0.0.1:${other.port} is not in sandbox.allowHosts`)
  expect(await send(get(`http://127.0.0.1:${other.port}/`))).toMatch(refusal)
  expect(await send(tunnelTo(`127.0.0.1:${other.port}`))).toMatch(refusal)
  for (const junk of [get("/"), tunnelTo(":"), "\0\r\n\r\n"]) expect(await send(junk)).toMatch(/^HTTP\/1.1 40[03]/)
  expect(await send(get(`http://127.0.0.1:${allowed.port}/`))).toContain("reached")
  expect(other.seen).toEqual([])
})

test.each([
  ["hangs up", (socket) => socket.destroy()],
  ["sends junk", (socket) => socket.end("junk\r\n\r\n")],
  ["sends a status that HTTP lacks", (socket) => socket.end("HTTP/1.1 000 No\r\n\r\n")],
])("answers 502 when the server %s", async (_, misbehave) => {
  const port = await listening(createServer((socket) => socket.once("data", () => misbehave(socket))))
  const send = await proxyFor([`127.0.0.1:${port}`])
  expect(await send(get(`http://127.0.0.1:${port}/`))).toMatch(/^HTTP\/1.1 502/)
})

test("refuses a name that resolves to this machine", async () => {
  const { port } = await origin()
  // Only the resolver knows that this spelling means loopback.
  await expect(dial({}, { host: "LocalHost", port })).rejects.toThrow("leads to this machine")
})

test("goes through the user's own proxy", async () => {
  const asked = []
  const upstream = createHttpServer().on("connect", ({ url, headers }, socket) => {
    asked.push([url, headers["proxy-authorization"]])
    socket.end("HTTP/1.1 200 OK\r\n\r\nhello")
  })
  const send = await proxyFor(["model.test"], {
    HTTPS_PROXY: `http://me:p%40ss@127.0.0.1:${await listening(upstream)}`,
  })
  expect(await send(tunnelTo("model.test:443"))).toMatch(/200[^]*hello$/)
  expect(asked).toEqual([["model.test:443", `Basic ${btoa("me:p@ss")}`]])
})
