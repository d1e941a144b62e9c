// One run of the system's ssh, with `acpmux transfer-endpoint` at its other end.
import { dirname } from "node:path"
import type { Readable, Writable } from "node:stream"
import * as Effect from "effect/Effect"
import { shellQuote } from "../../domain/text.ts"
import { version } from "../../domain/version.ts"
import { lineChannel } from "../../rpc/wire/channel.ts"
import { Home } from "../../services/Home.ts"
import { HostUnreachable } from "../../services/Mover.ts"
import { type ExitStatus, Processes } from "../../services/Processes.ts"

interface Login {
  readonly host: string
  /** Used in place of ~/.ssh/config. */
  readonly configFile: string | undefined
  /** The path of acpmux on the host, where it is not on the PATH of a login that runs a command. */
  readonly program: string | undefined
}

export interface Connection {
  readonly login: Login
  readonly input: Readable
  readonly output: Writable
  /** Why the input has ended. */
  readonly lost: (wasGreeted: boolean) => Effect.Effect<never, HostUnreachable>
}

/** ssh pastes the host into a ProxyCommand, which a shell reads. So only the characters of real names are allowed. */
export const isHost = (text: string): boolean =>
  /^(ssh:\/\/)?(\w[\w.@+-]*@)?(\w[\w.+-]*(:\d+)?|[\da-f]*:[\da-f:.]+(%\w+)?|\[[\da-f:.]+\](:\d+)?)$/i.test(text)

const options = [
  "-T",
  // The host gets no agent, display or port of ours, whatever the config says for a login.
  "-a",
  "-x",
  "-oClearAllForwardings=yes",
  "-oPermitLocalCommand=no",
  "-oRemoteCommand=none",
  // It uses a shared connection that is open, but starts none: others would be cut off when the move ends.
  "-oControlMaster=no",
  // A dead network becomes an error, where it would be a wait without end.
  "-oServerAliveInterval=15",
]

const remoteWord = (path: string): string =>
  path.startsWith("/") ? shellQuote(path) : `"$HOME"/${shellQuote(path.replace(/^~(\/|$)/, ""))}`

/** The shell line that runs acpmux on the host. A version manager keeps node and the agents beside it. */
export const remoteAcpmux = (program: string | undefined): string =>
  program === undefined ? "acpmux" : `env PATH=${remoteWord(dirname(program))}:"$PATH" ${remoteWord(program)}`

function explain({ host, program }: Login, { code, signal }: ExitStatus, wasGreeted: boolean): HostUnreachable {
  if (wasGreeted) return new HostUnreachable({ reason: "ssh.lost", message: `the connection to ${host} was cut` })
  if (code === 127 || code === 126) {
    const message =
      `${host} cannot run ${program ?? "acpmux"}.\n` +
      "To install it: run `npm pack` in its source folder, copy the file there, and run\n" +
      `  npm install -g ./acpmux-${version}.tgz\n` +
      "If it is installed: ssh often has a shorter PATH than a login, so add\n  --remote-acpmux PATH"
    return new HostUnreachable({ reason: "ssh.no_acpmux", message })
  }
  const message =
    code === 255
      ? `ssh could not log in to ${host}. Check that \`ssh ${host} true\` works.`
      : `acpmux transfer-endpoint on ${host} ended with ${signal ?? `exit code ${code}`} before it answered`
  return new HostUnreachable({ reason: "ssh.failed", message })
}

/** `onMessage` gets each line that ssh or the host writes for the person, such as a request to touch a key. */
export const connect = Effect.fnUntraced(function* (login: Login, onMessage: (line: string) => Effect.Effect<void>) {
  const processes = yield* Processes
  const { env } = yield* Home
  const { host, configFile, program } = login
  const failed = (message: string) => new HostUnreachable({ reason: "ssh.failed", message })
  const ssh = yield* processes.which("ssh", env)
  if (ssh === undefined) return yield* failed("ssh is not installed. On Debian: apt install openssh-client")

  const config = configFile === undefined ? [] : ["-F", configFile]
  const args = [...options, ...config, "--", host, `${remoteAcpmux(program)} transfer-endpoint`]
  // It shares the terminal, to ask for a passphrase. It must outlive Ctrl-C, so that the move can be called off.
  const argv = ["/bin/sh", "-c", `trap '' INT; exec "$@"`, "sh", ssh, ...args] as const
  const child = yield* Effect.mapError(processes.spawn({ argv, env, foreground: true }), ({ message }) =>
    failed(message),
  )

  const messages = lineChannel(child.stderr, child.stdin, 4096).receive.pipe(
    Effect.flatMap(Effect.forEach((line) => (line instanceof Buffer ? onMessage(line.toString()) : Effect.void))),
    Effect.forever,
    Effect.ignore,
  )
  const relay = yield* Effect.forkScoped(Effect.interruptible(messages))

  const lost: Connection["lost"] = (wasGreeted) =>
    Effect.zipLeft(child.exited, Effect.timeoutOption(relay.await, "200 millis")).pipe(
      Effect.timeoutTo({
        duration: "2 seconds",
        onSuccess: (status) => status,
        onTimeout: () => ({ code: null, signal: "garbled output" }),
      }),
      Effect.flatMap((status) => explain(login, status, wasGreeted)),
    )
  const connection: Connection = { login, input: child.stdout, output: child.stdin, lost }
  return connection
})
