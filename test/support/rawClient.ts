// A client that shares no code with acpmux, on a real socket or WebSocket.
import { once } from "node:events"
import { connect } from "node:net"
import { createInterface } from "node:readline"
import { WebSocket } from "ws"

function over(sendText, close) {
  const waiting = new Map()
  let nextId = 1
  const client = {
    close,
    sendText,
    /** Every message that answers no `request`. */
    received: [],
    onText(text) {
      const message = JSON.parse(text)
      const answer = message.method === undefined && waiting.get(message.id)
      if (answer) answer(message)
      else client.received.push(message)
    },
    /** The whole answer: `{result}` or `{error}`. */
    request: (method, params, id = nextId++) =>
      new Promise((answer) => {
        waiting.set(id, answer)
        sendText(JSON.stringify({ jsonrpc: "2.0", id, method, params }))
      }),
    async call(method, params) {
      const { result, error } = await client.request(method, params)
      if (error) throw new Error(`${method}: ${error.message}`)
      return result
    },
  }
  return client
}

export function streamClient(input, output) {
  const client = over(
    (text) => output.write(`${text}\n`),
    () => output.destroy(),
  )
  createInterface({ input }).on("line", client.onText)
  return client
}

export async function socketClient(path) {
  const socket = connect(path)
  await once(socket, "connect")
  return Object.assign(streamClient(socket, socket), { socket })
}

/** Rejects with the HTTP status in its message if the upgrade is refused. */
export async function webClient(url, { protocols = [], ...options } = {}) {
  const socket = new WebSocket(url, protocols, options)
  await once(socket, "open")
  const client = over(
    (text) => socket.send(text),
    () => socket.terminate(),
  )
  socket.on("message", (data) => client.onText(String(data)))
  return Object.assign(client, { socket })
}
