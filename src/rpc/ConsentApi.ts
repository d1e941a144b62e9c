import * as RpcGroup from "@effect/rpc/RpcGroup"

export const ConsentApi = RpcGroup.make()
