// A scripted model server on loopback, for the real Claude Code and Codex.
import { once } from "node:events"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import { dialects } from "./dialects.ts"

/**
 * One agent's model. Each request of a turn takes the next reply of the script, or "Done." when none is left.
 * A reply is a part or an array of parts:
 *
 *   { say }, { think }           text; a reasoning block
 *   { run, escalate? }           a shell command, which Codex may ask to run outside its sandbox
 *   { write, content }           a new file, by its full path
 *   { tool, input }              any tool by the agent's own name for it
 *   { script }                   Codex only: JavaScript for its `exec` tool
 *   { wait }                     the stream stalls here until this promise settles
 *   { status, error, headers? }  an HTTP error in place of the reply
 */
function scriptedModel(dialect) {
  const script = []
  /** The requests of turns, without side requests such as titles: `{body, headers, text, userTexts, toolResults}`. */
  const requests = []
  /** The text of every request. */
  const everything = []

  async function answer(request, response) {
    const raw = await text(request)
    const body = JSON.parse(raw)
    const isTurn = dialect.isTurn(body, request.headers)
    everything.push(raw)
    if (isTurn) {
      requests.push({
        body,
        headers: request.headers,
        text: raw,
        userTexts: dialect.userTexts(body),
        toolResults: dialect.toolResults(body),
      })
    }
    const parts = [isTurn ? (script.shift() ?? { say: "Done." }) : { say: '{"title":"A test chat"}' }].flat()
    const [{ status, error, headers }] = parts
    if (status) {
      response.writeHead(status, { "content-type": "application/json", ...headers })
      return response.end(JSON.stringify({ type: "error", error }))
    }

    const send = (event) => response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
    response.writeHead(200, { "content-type": "text/event-stream" })
    send(dialect.opening(body))
    let index = 0
    for (const part of parts) {
      if (part.wait) await part.wait
      else dialect.part(part, index++).forEach(send)
    }
    dialect.closing(parts).forEach(send)
    response.end()
  }

  const reply = (...replies) => void script.push(...replies)
  /** Drops the replies that are left. */
  const forget = () => void script.splice(0)
  return { path: dialect.path, answer, requests, everything, reply, forget }
}

export async function startMockModel() {
  const claude = scriptedModel(dialects.claude)
  const codex = scriptedModel(dialects.codex)
  const server = createServer((request, response) => {
    const model = [claude, codex].find(({ path }) => path === request.url.split("?")[0])
    if (model === undefined || request.method !== "POST") response.writeHead(404).end()
    else model.answer(request, response).catch((error) => response.destroy(error))
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    claude,
    codex,
    close() {
      server.close()
      server.closeAllConnections()
    },
  }
}
