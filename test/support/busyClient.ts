// A client for load and kills: it keeps no notification, and its calls fail when the daemon goes.
import { once } from "node:events"
import { connect } from "node:net"
import { createInterface } from "node:readline"

/** `onNotification` gets `{method, params}`. A refused call rejects with the JSON-RPC error. */
export function talk(input, output, onNotification = () => {}) {
  const waiting = new Map()
  let nextId = 1
  const lost = () => Object.assign(new Error("the connection closed"), { isLost: true })
  input.on("close", () => waiting.forEach(({ reject }) => reject(lost())))
  createInterface({ input })
    .on("error", () => {})
    .on("line", (line) => {
      // A daemon that is killed can leave half a line.
      if (input.readableEnded) return
      const message = JSON.parse(line)
      if (message.method !== undefined) return onNotification(message)
      const { resolve, reject } = waiting.get(message.id)
      waiting.delete(message.id)
      if (message.error === undefined) resolve(message.result)
      else reject(Object.assign(new Error(message.error.message), message.error))
    })
  return (method, params = {}) =>
    new Promise((resolve, reject) => {
      if (input.destroyed) return reject(lost())
      waiting.set(nextId, { resolve, reject })
      output.write(`${JSON.stringify({ jsonrpc: "2.0", id: nextId++, method, params })}\n`)
    })
}

export async function busyClient(path, onNotification) {
  const socket = connect(path)
  await once(socket, "connect")
  return { socket, call: talk(socket, socket, onNotification) }
}
