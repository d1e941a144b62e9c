import * as Layer from "effect/Layer"
import * as FileSystem from "./FileSystem.ts"
import * as Home from "./Home.ts"
import * as Processes from "./Processes.ts"

/** For a verb that works on this machine itself, and not only through the daemon. */
export const layer = Layer.mergeAll(FileSystem.layer, Home.layer, Processes.layer)
