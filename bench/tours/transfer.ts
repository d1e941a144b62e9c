// The chat `main` goes to another daemon and comes back under a guard. Only this daemon's side is timed.
import { socketClient } from "../../test/support/rawClient.ts"

const stepsOf = (ask) => (step, params) => ask(`_acpmux/transfer_${step}`, params)

/** `measured` takes the reads and writes of the largest file, and `plain` those of the others. */
const sideOf = (measured, plain = measured) => ({ measured: stepsOf(measured), plain: stepsOf(plain) })

async function move(source, target, { cwd, guard }) {
  const sessionId = "main"
  const plan = await source.measured("plan", { sessionId })
  await target.measured("check", { ...plan, cwd, guard })
  const manifest = await source.measured("begin", { sessionId })
  const { transferId, files } = manifest
  const { receiveId } = await target.measured("receive", { manifest, guard })
  const largest = Math.max(...files.map(({ size }) => size))
  for (const { path, size } of files) {
    for (let offset = 0; offset < size;) {
      const ask = size === largest && offset === 0 ? "measured" : "plain"
      const { data, next } = await source[ask]("read", { transferId, path, offset })
      await target[ask]("write", { receiveId, path, offset, data })
      offset = next
    }
  }
  await source.measured("renew", { transferId })
  await target.measured("precheck", { receiveId, sessionFile: plan.sessionFile, cwd })
  await target.measured("finish", { receiveId, cwd })
  await source.measured("commit", { sessionId: manifest.sessionId, transferId })
}

export async function transferTour({ time, call, user, other }) {
  const client = await socketClient(other.socket)
  const [here, there] = [sideOf(time, call), sideOf(client.call)]
  await move(here, there, { cwd: other.project })

  const manifest = await there.plain("begin", { sessionId: "main" })
  const calledOff = { sessionId: manifest.sessionId, transferId: manifest.transferId }
  await here.plain("receive", { manifest })
  await here.measured("forget", calledOff)
  await there.plain("abort", calledOff)

  await move(there, here, { cwd: user.project, guard: { control: "peer", roots: [user.project] } })
  await here.measured("status", { sessionId: "main" })
  await time("_acpmux/claim", { sessionId: "main" })

  const { sessionId, transferId } = await here.plain("begin", { sessionId: "main" })
  await here.measured("abort", { sessionId, transferId })
  client.close()
}
