// A home with some history, made through the product itself.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { socketClient } from "../test/support/rawClient.ts"
import { scratchUser } from "../test/support/scratch.ts"
import { command } from "./support.ts"

export const sizes = [
  { label: "usual", chats: 20, events: 1000, files: 200 },
  { label: "10x", chats: 200, events: 10_000, files: 2000 },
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

/** Makes the project a git repository, in which one file in twenty has changed since the commit. */
export function commitFiles(user, { files }) {
  const git = (...args) => command(["git", ...args], { env: user.env, cwd: user.project })
  const write = (n, line) => writeFileSync(join(user.project, `part${n}.ts`), `${line} ${n}\n`.repeat(100))
  for (let n = 0; n < files; n++) write(n, "// committed")
  git("init")
  git("add", ".")
  git("-c", "user.name=Bench", "-c", "user.email=bench@example.com", "commit", "-m", "Add the parts")
  for (let n = 0; n < files; n += 20) write(n, "// changed")
}
