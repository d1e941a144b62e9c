import * as Effect from "effect/Effect"
import type { Actor } from "../../domain/actor.ts"
import type { ChatError } from "../../domain/errors.ts"
import { Caller } from "../../services/Caller.ts"
import { type Chat, Chats } from "../../services/Chats.ts"
import { Feed } from "../../services/Feed.ts"
import { Permissions } from "../../services/Permissions.ts"
import { Sessions } from "../../services/Sessions.ts"
import { Turns } from "../../services/Turns.ts"
import { ChatApi } from "../ChatApi.ts"
import { WithCaller } from "../wire/WithCaller.ts"
import { listPage } from "./listing.ts"

export const layer = ChatApi.middleware(WithCaller).toLayer(
  Effect.gen(function* () {
    const chats = yield* Chats
    const sessions = yield* Sessions
    const turns = yield* Turns
    const permissions = yield* Permissions
    const feed = yield* Feed

    const list = (cursor?: string) =>
      Effect.flatMap(chats.all, (all) =>
        Effect.map(listPage(all, cursor, feed.summary), (page) => ({
          ...page,
          unreadable: chats.unreadable() || undefined,
        })),
      )
    const draftOf = (chat: Chat) => ({ sessionId: chat.id, draft: chat.state().file.composerDraft ?? null })

    const change = Effect.fnUntraced(function* (
      key: string,
      action: (chat: Chat, actor: Actor) => Effect.Effect<void, ChatError>,
    ) {
      const chat = yield* chats.find(key)
      yield* action(chat, yield* Caller)
      return feed.summary(chat)
    })

    return {
      "_acpmux/sessions": ({ cursor }) => list(cursor),
      "_acpmux/watch": ({ enabled = true }) =>
        Effect.zipRight(
          Effect.flatMap(Caller, ({ connection }) => feed.watch(connection, enabled)),
          list(),
        ),
      "_acpmux/info": ({ sessionId }) => Effect.map(chats.find(sessionId), feed.detail),
      "_acpmux/events": ({ sessionId, ...query }) =>
        Effect.flatMap(chats.find(sessionId), (chat) => chat.page(query, false)),

      "_acpmux/attach": Effect.fnUntraced(function* ({ sessionId, eventStream, limit = 2000, ...query }) {
        const chat = yield* chats.find(sessionId)
        yield* sessions.markRead(chat)
        const page = yield* chat.page({ ...query, limit }, query.afterSeq === undefined)
        const interest = { style: eventStream ? "events" : "updates", kinds: query.kinds } as const
        yield* feed.attach(chat, (yield* Caller).connection, interest, page.lastSeq)
        return { session: feed.detail(chat), ...page }
      }),
      "_acpmux/detach": Effect.fnUntraced(function* ({ sessionId }) {
        feed.detach(yield* chats.find(sessionId), (yield* Caller).connection)
        return {}
      }),

      "_acpmux/kill": ({ sessionId, purge = false }) =>
        Effect.map(change(sessionId, purge ? sessions.purge : sessions.close), (gone) => ({
          sessionId: gone.sessionId,
          purged: purge,
        })),
      "_acpmux/rename": ({ sessionId, newName }) => change(sessionId, (chat) => chats.rename(chat, newName)),
      "_acpmux/tag": ({ sessionId, ...tags }) => change(sessionId, (chat, actor) => sessions.tag(chat, tags, actor)),
      "_acpmux/set_policy": ({ sessionId, policy }) =>
        change(sessionId, (chat, actor) => sessions.setPolicy(chat, policy, actor)),
      "_acpmux/set_rules": ({ sessionId, rules }) =>
        change(sessionId, (chat, actor) => sessions.setRules(chat, rules ?? undefined, actor)),

      "_acpmux/permission_respond": Effect.fnUntraced(function* ({ sessionId, ...answer }) {
        yield* permissions.respond(yield* chats.find(sessionId), answer, yield* Caller)
        return {}
      }),

      "_acpmux/queue_edit": Effect.fnUntraced(function* ({ sessionId, ...edit }) {
        const chat = yield* chats.find(sessionId)
        const result = yield* turns.editQueue(chat, edit, yield* Caller)
        return { sessionId: chat.id, promptId: edit.promptId ?? null, op: edit.op, ...result }
      }),
      "_acpmux/queue_remove": Effect.fnUntraced(function* ({ sessionId, promptId }) {
        const chat = yield* chats.find(sessionId)
        return { sessionId: chat.id, promptId, removed: yield* turns.removeQueued(chat, promptId) }
      }),

      "_acpmux/draft_get": ({ sessionId }) => Effect.map(chats.find(sessionId), draftOf),
      "_acpmux/draft_set": ({ sessionId, text }) =>
        chats.find(sessionId).pipe(
          Effect.tap((chat) => sessions.setDraft(chat, text)),
          Effect.map(draftOf),
        ),
    }
  }),
)
