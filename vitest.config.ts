import { fileURLToPath } from "node:url"
import { defineConfig } from "vitest/config"

const resolve = { alias: { acpmux: fileURLToPath(new URL("src/client.ts", import.meta.url)) } }

export default defineConfig({
  test: {
    projects: [
      {
        resolve,
        test: { name: "default", include: ["test/**/*.test.ts"], exclude: ["test/system/**"], testTimeout: 60_000 },
      },
      { resolve, test: { name: "system", include: ["test/system/*.test.ts"], testTimeout: 240_000 } },
      { test: { name: "install", include: ["test/system/install/*.test.ts"], testTimeout: 600_000 } },
    ],
  },
})
