// Fails when a module imports from a folder above its own, or when a pure folder reaches for I/O.
import { readdirSync, readFileSync } from "node:fs"
import { dirname, join, sep } from "node:path"

const bottomUp = ["domain", "harness", "services", "rpc", "layers", "cli"]
const pure = new Set(["domain", "harness"])
const io = /^node:(fs|net|child_process|http|https|os)\b/
const imports = /\b(?:from |import |import\()"([^"]+)"/g
const root = process.argv[2] ?? "src"

const folderOf = (path) => path.split(sep)[0]
const heightOf = (path) => (bottomUp.includes(folderOf(path)) ? bottomUp.indexOf(folderOf(path)) : bottomUp.length)

for (const file of readdirSync(root, { recursive: true }).filter((name) => name.endsWith(".ts"))) {
  for (const [, specifier] of readFileSync(join(root, file), "utf8").matchAll(imports)) {
    const upward = /^\..*\.ts$/.test(specifier) && heightOf(join(dirname(file), specifier)) > heightOf(file)
    if (upward || (pure.has(folderOf(file)) && io.test(specifier))) {
      console.error(`${join(root, file)} must not import ${specifier}`)
      process.exitCode = 1
    }
  }
}
