// Which methods a connection is served. To a WebSocket the local ones do not exist.
import { AcpApi } from "./AcpApi.ts"
import { ChatApi } from "./ChatApi.ts"
import { CheckpointApi } from "./CheckpointApi.ts"
import { ConsentApi } from "./ConsentApi.ts"
import { DaemonApi } from "./DaemonApi.ts"
import { HandoffApi } from "./HandoffApi.ts"
import { OutsideApi } from "./OutsideApi.ts"
import { TransferApi } from "./TransferApi.ts"
import { TrustApi } from "./TrustApi.ts"

export const SharedApi = AcpApi.merge(ChatApi, DaemonApi, TrustApi, HandoffApi)

export const LocalApi = SharedApi.merge(CheckpointApi, OutsideApi, TransferApi, ConsentApi)
