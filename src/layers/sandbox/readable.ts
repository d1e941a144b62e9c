// What a confined agent sees outside its folder: the system, the user's toolchains, and nothing else.
import { basename, delimiter, dirname, isAbsolute, join, relative, resolve } from "node:path"
import * as Effect from "effect/Effect"
import { contains, expandHome, upFrom } from "../../domain/paths.ts"
import { harnesses } from "../../harness/registry.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { CannotConfine, type Mount, mount } from "./bubblewrap.ts"
import { realPathOf } from "./paths.ts"

const words = (text: string): ReadonlyArray<string> => text.trim().split(/\s+/)

const system = words("/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix/store /sys/devices/system/cpu")

/** Version managers, whose programs on PATH lead into these. None of them holds a login. */
const toolchains = words(`
  .asdf .tool-versions .bun/install/global .nvm .volta .pyenv .rbenv .rustup .sdkman/candidates .config/git/ignore
  .config/mise .local/share/fnm .local/share/mise .local/share/pipx .local/share/uv/python .local/share/uv/tools`)

/** Folders that toolchains must write to. Each starts empty. */
const caches = words(".cache .cargo .gradle .local/share/pnpm .local/state .m2 .npm .bun .yarn go")

/** Real paths that stay out of reach, whichever folder holds them. */
export const secretPaths = Effect.gen(function* () {
  const { userHome, directory, socket, env } = yield* Home
  const paths = [
    directory,
    socket,
    ...words(".ssh .gnupg .aws .Xauthority").map((name) => join(userHome, name)),
    ...harnesses.flatMap(({ store }) => store?.home(userHome, env) ?? []),
    ...[env.XDG_RUNTIME_DIR, env.SSH_AUTH_SOCK, env.XAUTHORITY].flatMap((path) => path || []),
    // The daemon's user may be root, who owns these.
    ...words("/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private /tmp/.X11-unix"),
  ]
  return (yield* Effect.forEach(paths, realPathOf)).filter((path) => path !== undefined)
})

/** A folder on PATH, and those beside it from which its programs load their parts. */
function withLibraries(folder: string, userHome: string): ReadonlyArray<string> {
  const prefix = dirname(folder)
  if (basename(prefix) === "node_modules") return [prefix]
  if (basename(folder) !== "bin" || prefix === userHome) return [folder]
  const parts = words("lib lib64 libexec include conf pyvenv.cfg Cellar")
  // ~/.local/share holds the user's data, keyrings included.
  const data = prefix === join(userHome, ".local") ? [] : ["share", "pkg", "src"]
  return [folder, ...[...parts, ...data].map((name) => join(prefix, name))]
}

/** A program, and the package that it belongs to, with the packages installed beside it. */
export const programPaths = Effect.fnUntraced(function* (program: string) {
  const real = yield* realPathOf(program)
  if (real === undefined) return []
  const above = upFrom(dirname(real))
  const modules = above.findLast((folder) => basename(folder) === "node_modules")
  const manifests = yield* Effect.filter(above.slice(0, 2), (folder) =>
    Effect.map(realPathOf(join(folder, "package.json")), Boolean),
  )
  const owner =
    modules === undefined ? manifests.slice(0, 1).flatMap((root) => [root, join(root, "node_modules")]) : [modules]
  const isInBin = basename(dirname(real)) === "bin"
  return [program, ...owner, ...(isInBin ? withLibraries(dirname(real), (yield* Home).userHome) : [])]
})

/** The paths of `sandbox.allowRead`. One that cannot be granted is an error, where a toolchain's is left out. */
export const configuredPaths = Effect.fnUntraced(function* (entries: ReadonlyArray<string>) {
  const { userHome } = yield* Home
  const secrets = yield* secretPaths
  const realHome = (yield* realPathOf(userHome)) ?? userHome
  return yield* Effect.forEach(entries, (entry) =>
    Effect.gen(function* () {
      const path = resolve(userHome, expandHome(entry, userHome))
      const real = (yield* realPathOf(path)) ?? path
      if (!contains(real, realHome) && !secrets.some((secret) => contains(secret, real))) return path
      return yield* new CannotConfine({
        message: `sandbox.allowRead in config.json names ${entry}, which holds the whole home or private files`,
      })
    }),
  )
})

export const searchPath = (path: string | undefined): ReadonlyArray<string> =>
  (path ?? "").split(delimiter).flatMap((folder) => (isAbsolute(folder) ? resolve(folder) : []))

export const readableMounts = Effect.fnUntraced(function* (
  cwd: string,
  path: string | undefined,
  extra: ReadonlyArray<string>,
) {
  const fs = yield* FileSystem
  const { userHome } = yield* Home
  const secrets = yield* secretPaths
  const realHome = (yield* realPathOf(userHome)) ?? userHome
  const wanted = [
    ...system,
    ...toolchains.map((name) => join(userHome, name)),
    ...searchPath(path).flatMap((folder) => withLibraries(folder, userHome)),
    ...extra,
  ]

  // A link is mounted under both names, since programs cite either.
  const sources = new Map<string, string>()
  // The agent could point a link in its own folder anywhere.
  for (const name of wanted.filter((name) => !contains(cwd, name))) {
    const real = yield* realPathOf(name)
    if (real === undefined || contains(cwd, real) || secrets.some((secret) => contains(secret, real))) continue
    if (system.includes(name) || !contains(real, realHome)) sources.set(name, real).set(real, real)
  }
  const shows = (outer: string, name: string): boolean =>
    contains(outer, name) && contains(userHome, outer) === contains(userHome, name)
  const shown = [...sources].filter(
    ([name]) => ![...sources.keys()].some((outer) => outer !== name && shows(outer, name)),
  )

  const covers: Array<Mount> = []
  for (const secret of secrets.filter((inner) => !secrets.some((outer) => outer !== inner && contains(outer, inner)))) {
    for (const [name, real] of shown.filter(([, real]) => contains(real, secret))) {
      const path = join(name, relative(real, secret))
      const isFolder = (yield* fs.stat(secret)).type === "directory"
      covers.push(isFolder ? { access: "closed", path } : mount("read", path, "/dev/null"))
    }
  }
  const scratch = ["/tmp", "/var/tmp", ...caches.map((name) => join(userHome, name))]
  return [
    { access: "closed", path: userHome },
    ...scratch
      .filter((path) => !shown.some(([name]) => shows(name, path)))
      .map((path): Mount => ({ access: "scratch", path })),
    ...shown.map(([name, real]) => mount("read", name, real)),
    ...covers,
  ] satisfies ReadonlyArray<Mount>
})
