// Builds dist/: the CLI bundles and the client library. `--types` adds its declarations.
import { execFileSync } from "node:child_process"
import { hash } from "node:crypto"
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs"
import { basename } from "node:path"

const node = (...args) => execFileSync(process.execPath, args, { stdio: ["ignore", 2, 2] })

// A global install from git runs `prepare` without the development dependencies.
if (!existsSync("node_modules/esbuild")) {
  node(process.env.npm_execpath, "ci", "--global=false", "--prefix=.", "--include=dev", "--ignore-scripts")
}
const { build } = await import("esbuild")

/** Verbs whose start-up time counts. Their bundles leave out all the others, and so load faster. `top` is no verb at all. */
const smallBundles = {
  quick: [
    ..."top run send attach ls show log set cancel close rm allow deny queue trust claim".split(" "),
    ..."continue host transcript completion scripted-agent".split(" "),
  ],
  move: ["transfer", "transfer-endpoint"],
}

const common = { bundle: true, platform: "node", target: "node26", logLevel: "warning" }

const onlyVerbs = (verbs) => ({
  name: "only-verbs",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\.\/[\w-]+\.ts$/ }, ({ kind, importer, path }) =>
      kind === "dynamic-import" && basename(importer) === "verbs.ts" && !verbs.includes(basename(path, ".ts"))
        ? { external: true }
        : undefined,
    ),
})

async function bundleCli(name, plugins) {
  const { outputFiles } = await build({
    ...common,
    entryPoints: ["src/cli/main.ts"],
    format: "cjs",
    minify: true,
    write: false,
    plugins,
    external: ["koffi", "bufferutil", "utf-8-validate"],
    // A script run from V8's code cache has no module loader.
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "__fileUrl" },
    banner: { js: "(function(require,__fileUrl){" },
    footer: { js: "})" },
  })
  // The hash names the code cache: V8 would run a stale one for changed source of equal length.
  const file = `${name}-${hash("sha256", outputFiles[0].contents).slice(0, 12)}.js`
  writeFileSync(`dist/cli/${file}`, outputFiles[0].contents)
  return file
}

mkdirSync("dist/cli", { recursive: true })
const bundleSmall = async ([name, verbs]) => ({ file: await bundleCli(name, [onlyVerbs(verbs)]), verbs })
const [small, full] = await Promise.all([
  Promise.all(Object.entries(smallBundles).map(bundleSmall)),
  bundleCli("full", []),
  build({
    ...common,
    entryPoints: ["src/client.ts"],
    format: "esm",
    outfile: "dist/client.js",
    external: ["effect", "@effect/*", "bufferutil", "utf-8-validate"],
    // The bundled `ws` is CommonJS.
    banner: { js: 'import{createRequire}from"node:module";const require=createRequire(import.meta.url);' },
  }),
])
writeFileSync("dist/bundles.json", JSON.stringify({ small, full }))
const built = [full, ...small.map(({ file }) => file)]
for (const file of readdirSync("dist/cli")) if (!built.includes(file)) rmSync(`dist/cli/${file}`)

if (process.argv.includes("--types")) node("node_modules/typescript/bin/tsc", "--project", "tsconfig.client.json")
