import type { Command } from "@commander-js/extra-typings"

/** A verb's file adds its arguments and its action. Only the file of the verb that was typed is loaded. */
export type Define = (command: Command, treeFor: (verb: string | undefined) => Promise<Command>) => unknown

interface Verb {
  /** The heading that `--help` lists it under. Verbs that only acpmux itself runs have none. */
  readonly group?: string
  readonly summary: string
  readonly load: () => Promise<{ readonly define: Define }>
}

const chat = "Chat:"
const manage = "Manage chats:"
const move = "Move a chat:"
const consent = "Computer use:"
const setUp = "Set up:"

export const verbs: Readonly<Record<string, Verb>> = {
  run: { group: chat, summary: "start a chat and stream the reply", load: () => import("./run.ts") },
  send: { group: chat, summary: "prompt a chat", load: () => import("./send.ts") },
  attach: { group: chat, summary: "follow a chat, type prompts, answer requests", load: () => import("./attach.ts") },
  allow: { group: chat, summary: "allow a waiting permission request", load: () => import("./allow.ts") },
  deny: { group: chat, summary: "deny a waiting permission request", load: () => import("./deny.ts") },
  cancel: { group: chat, summary: "stop the running turn", load: () => import("./cancel.ts") },

  continue: { group: move, summary: "continue a chat on another agent", load: () => import("./continue.ts") },
  checkpoint: {
    group: move,
    summary: "compare with or restore what continue saved",
    load: () => import("./checkpoint.ts"),
  },
  transfer: { group: move, summary: "move a chat to or from another machine", load: () => import("./transfer.ts") },
  claim: { group: move, summary: "make a received chat fully local", load: () => import("./claim.ts") },
  "transfer-endpoint": {
    group: move,
    summary: "the other end of a transfer, which ssh runs",
    load: () => import("./transfer-endpoint.ts"),
  },

  ls: { group: manage, summary: "list chats", load: () => import("./ls.ts") },
  show: { group: manage, summary: "show a chat's state and settings", load: () => import("./show.ts") },
  log: { group: manage, summary: "print a chat's transcript", load: () => import("./log.ts") },
  transcript: {
    group: manage,
    summary: "page or search any chat's messages, without secrets",
    load: () => import("./transcript.ts"),
  },
  set: { group: manage, summary: "change a chat's name, policy, mode or model", load: () => import("./set.ts") },
  queue: { group: manage, summary: "list and edit waiting prompts", load: () => import("./queue.ts") },
  close: { group: manage, summary: "stop a chat's agent and keep its history", load: () => import("./close.ts") },
  rm: { group: manage, summary: "delete chats and their history", load: () => import("./rm.ts") },

  host: { group: consent, summary: "join a team, grant and revoke consent", load: () => import("./host.ts") },
  desktop: { group: consent, summary: "host computer use on this screen", load: () => import("./desktop.ts") },
  "cua-mcp": { group: consent, summary: "the MCP bridge that agents get", load: () => import("./cua-mcp.ts") },
  "cua-helper": { summary: "the computer-use helper, which desktop runs", load: () => import("./cua-helper.ts") },

  demo: { group: setUp, summary: "see it work, with a scripted agent", load: () => import("./demo.ts") },
  doctor: { group: setUp, summary: "check agents, sandbox, driver and stored data", load: () => import("./doctor.ts") },
  trust: { group: setUp, summary: "let a folder's hooks and MCP servers load", load: () => import("./trust.ts") },
  acp: { group: setUp, summary: "be an ACP agent on stdio, for an editor", load: () => import("./acp.ts") },
  daemon: { group: setUp, summary: "run, inspect or stop the daemon", load: () => import("./daemon.ts") },
  completion: { group: setUp, summary: "print a shell completion script", load: () => import("./completion.ts") },
  "scripted-agent": { summary: "an ACP agent with no model", load: () => import("./scripted-agent.ts") },
}
