import * as RpcMiddleware from "@effect/rpc/RpcMiddleware"
import { Caller } from "../../services/Caller.ts"

/** Gives each handler its `Caller`. The daemon provides it for each connection. */
export class WithCaller extends RpcMiddleware.Tag<WithCaller>()("acpmux/WithCaller", { provides: Caller }) {}
