// A home with some history, made through the product itself.
import { socketClient } from "../test/support/rawClient.ts"
import { scratchUser } from "../test/support/scratch.ts"

export const sizes = [
  { label: "usual", chats: 20, events: 1000 },
  { label: "10x", chats: 200, events: 10_000 },
]

/** The chat `main` is running and has the events, in turns of 100. The other chats have one turn and no agent. */
export async function userWithChats({ chats, events }, config = {}) {
  const user = scratchUser({ config: { agents: { idleSeconds: 0.05 }, ...config } })
  await user.ok(["trust"])
  const client = await socketClient(user.socket)
  const newChat = async (name) => (await client.call("session/new", { cwd: user.project, name })).sessionId
  for (let n = 1; n < chats; n++) await client.call("session/prompt", { sessionId: await newChat(), text: `Task ${n}` })
  user.configure(config)
  const sessionId = await newChat("main")
  for (let n = 0; n < events; n += 100) await client.call("session/prompt", { sessionId, text: "!chunks 96 24" })
  client.close()
  return user
}
