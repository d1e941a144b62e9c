import * as Layer from "effect/Layer"
import * as FileSystem from "../FileSystem.ts"
import * as Home from "../Home.ts"
import * as Processes from "../Processes.ts"

/** All that the ends of a move need of the machine that they run on. */
export const layer = Layer.mergeAll(FileSystem.layer, Home.layer, Processes.layer)
