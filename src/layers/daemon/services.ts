// The daemon's service graph, from the machine up to the RPC handlers. Each line may use all the lines after it.
import * as Layer from "effect/Layer"
import * as AcpHandlers from "../../rpc/handlers/acp.ts"
import * as ChatHandlers from "../../rpc/handlers/chat.ts"
import * as DaemonHandlers from "../../rpc/handlers/daemon.ts"
import * as HandoffHandlers from "../../rpc/handlers/handoff.ts"
import * as OutsideHandlers from "../../rpc/handlers/outside.ts"
import * as TrustHandlers from "../../rpc/handlers/trust.ts"
import * as Agents from "../agents/Agents.ts"
import * as Capsules from "../capsule/Capsules.ts"
import * as Chats from "../chats/Chats.ts"
import * as Consent from "../consent/daemon.ts"
import * as Feed from "../feed/Feed.ts"
import * as Git from "../git/Git.ts"
import * as Handoffs from "../handoff/Handoffs.ts"
import * as OutsideChats from "../outside/OutsideChats.ts"
import * as Permissions from "../Permissions.ts"
import * as Profile from "../Profile.ts"
import * as Sessions from "../Sessions.ts"
import * as Sandbox from "../sandbox/Sandbox.ts"
import * as Trust from "../Trust.ts"
import * as Transfer from "../transfer/daemon.ts"
import * as ModeWatch from "../turns/modeWatch.ts"
import * as Turns from "../turns/Turns.ts"

/** It needs the machine: FileSystem, Home, Processes, DaemonSocket, AgentLedger and Lifecycle. */
export const layer = Layer.mergeAll(
  AcpHandlers.layer,
  ChatHandlers.layer,
  DaemonHandlers.layer,
  HandoffHandlers.layer,
  OutsideHandlers.layer,
  TrustHandlers.layer,
  Transfer.layer,
  Consent.layer,
).pipe(
  Layer.provideMerge(Handoffs.layer),
  Layer.provideMerge(Layer.merge(Sessions.layer, ModeWatch.layer)),
  Layer.provideMerge(Turns.layer),
  Layer.provideMerge(Agents.layer),
  Layer.provideMerge(Layer.mergeAll(Permissions.layer, Capsules.layer, Sandbox.layer)),
  Layer.provideMerge(Layer.merge(Feed.layer, OutsideChats.layer)),
  Layer.provideMerge(Chats.layer),
  Layer.provideMerge(Layer.mergeAll(Profile.layer, Trust.layer, Git.layer)),
)
