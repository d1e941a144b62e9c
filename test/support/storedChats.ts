import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { v7 as uuid } from "uuid"

/** Fills a scratch user's home with copies of one real chat, named `chat-0` and so on. It leaves no daemon running. */
export async function storeChats(user, count) {
  await user.ok(["run", "-a", "alpha", "--name", "original", "Fix the login page, and run its tests"])
  const [{ sessionId }] = (await user.json(["ls"])).sessions
  await user.ok(["daemon", "stop"])
  const folderOf = (id) => join(user.acpmuxHome, "sessions", id)
  const file = JSON.parse(readFileSync(join(folderOf(sessionId), "session.json"), "utf8"))
  const log = readFileSync(join(folderOf(sessionId), "events/000001.ndjson"))
  for (let index = 0; index < count - 1; index++) {
    const id = uuid()
    mkdirSync(join(folderOf(id), "events"), { recursive: true })
    writeFileSync(join(folderOf(id), "session.json"), JSON.stringify({ ...file, id, name: `chat-${index}` }))
    writeFileSync(join(folderOf(id), "events/000001.ndjson"), log)
  }
}
