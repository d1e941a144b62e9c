import { closeSync, constants, fstatSync, openSync, readFileSync } from "node:fs"
import { join, resolve } from "node:path"
import * as Either from "effect/Either"
import { Endpoint } from "../../domain/helperProtocol.ts"
import { digText } from "../../domain/json.ts"
import { decodeJson } from "../../domain/decode.ts"
import type { Home } from "../../services/Home.ts"

/** The private folder of the host, the helper's sockets and `endpoint.json`. */
export const computerUseFolder = ({ directory, env }: Home["Type"]): string =>
  resolve(env.CMUX_NEXT_CUA_V2_DIR || join(directory, "computer-use"))

export const endpointPath = (folder: string): string => join(folder, "endpoint.json")

const maxEndpointBytes = 4096

/** The checks run on the open file, so it cannot be swapped between them and the read. */
export function readEndpoint(folder: string): Either.Either<Endpoint, string> {
  const path = endpointPath(folder)
  let fd: number | undefined
  try {
    fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK)
    const stats = fstatSync(fd)
    const isPrivate = stats.isFile() && stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0
    if (!isPrivate || stats.size > maxEndpointBytes)
      return Either.left(`${path} is not a small private file of this user`)
    return Either.mapLeft(decodeJson(Endpoint, readFileSync(fd, "utf8")), () => `${path} is damaged`)
  } catch (error) {
    return Either.left(digText(error, "code") === "ENOENT" ? "acpmux desktop is not running" : String(error))
  } finally {
    if (fd !== undefined) closeSync(fd)
  }
}
