// Each stored file names its format, such as `acpmux.session.v1`, in its field `schema`.
import { digText } from "./json.ts"

/** The file whose format stands for that of the whole home. */
export const homeFormat = { file: "format.json", schema: "acpmux.home.v1" } as const

const versioned = /^(.+)\.v(\d+)$/

/** What to tell the person, if a newer acpmux wrote this file. */
export function newerFormat(path: string, content: unknown, supported: string): string | undefined {
  const [found, name, version] = versioned.exec(digText(content, "schema") ?? "") ?? []
  const [, ourName, ourVersion] = versioned.exec(supported) ?? []
  return name === ourName && Number(version) > Number(ourVersion)
    ? `${path} has the format ${found}, and this acpmux reads ${supported}. Upgrade acpmux.`
    : undefined
}
