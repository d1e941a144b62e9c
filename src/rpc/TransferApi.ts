import * as RpcGroup from "@effect/rpc/RpcGroup"

export const TransferApi = RpcGroup.make()
