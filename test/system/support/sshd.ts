// A real sshd on loopback, with its own config and keys. It logs this user in with a scratch user's home and environment.
import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { createServer } from "node:net"
import { join } from "node:path"

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address() as { port: number }
  await once(server.close(), "close")
  return port
}

/** Gives the client config in which the host `vm` is `user`. With `forced`, the key may run only that. */
export async function startSshd(user, { forced = undefined } = {}) {
  const folder = join(user.root, "ssh")
  const file = (name) => join(folder, name)
  mkdirSync(folder)
  if (process.getuid?.() === 0) mkdirSync("/run/sshd", { recursive: true })
  const [hostKey, clientKey] = ["host", "client"].map((name) => {
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-C", name, "-f", file(name)])
    return readFileSync(file(`${name}.pub`), "utf8")
  })
  const port = await freePort()
  const env = Object.entries<string>(user.env).map(([name, value]) => `"${name}=${value}"`)
  const files = {
    authorized_keys: forced === undefined ? clientKey : `restrict,command="${forced}" ${clientKey}`,
    known_hosts: `[127.0.0.1]:${port} ${hostKey}`,
    sshd_config: `ListenAddress 127.0.0.1:${port}
HostKey ${file("host")}
AuthorizedKeysFile ${file("authorized_keys")}
SetEnv ${env.join(" ")}
PidFile none
UsePAM no
StrictModes no
PermitUserRC no
PasswordAuthentication no
KbdInteractiveAuthentication no
`,
    config: `Host vm
HostName 127.0.0.1
Port ${port}
IdentityFile ${file("client")}
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile ${file("known_hosts")}
BatchMode yes
`,
  }
  for (const [name, content] of Object.entries(files)) writeFileSync(file(name), content)

  const sshd = spawn("/usr/sbin/sshd", ["-D", "-e", "-f", file("sshd_config")], { env: {} })
  const [said] = await once(sshd.stderr, "data")
  if (!String(said).includes("listening")) throw new Error(`sshd did not start: ${said}`)
  return { config: file("config"), stop: () => void sshd.kill() }
}
