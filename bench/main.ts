// Runs the cases in bench/cases/, or only those named, and prints Markdown tables.
import { readdirSync } from "node:fs"
import { cpus, totalmem } from "node:os"
import { basename } from "node:path"

const all = readdirSync(new URL("cases", import.meta.url)).map((file) => basename(file, ".ts"))
const wanted = process.argv.length > 2 ? process.argv.slice(2) : all

console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB`)
for (const name of wanted) {
  const { header = ["Case", "Measured", "Goal"], run } = await import(`./cases/${name}.ts`)
  console.log(`\n### ${name}\n\n| ${header.join(" | ")} |\n|${" --- |".repeat(header.length)}`)
  await run()
}
