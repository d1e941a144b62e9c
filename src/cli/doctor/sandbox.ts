import * as Effect from "effect/Effect"
import { findPrograms } from "../../layers/sandbox/bubblewrap.ts"
import { Home } from "../../services/Home.ts"
import type { Check, Finding } from "./check.ts"

const subject = "sandbox"

/** It starts a real sandbox, since an installed bubblewrap may still be denied its namespaces. */
export const check: Check = () =>
  Effect.match(
    Effect.flatMap(Home, ({ env }) => findPrograms(env)),
    {
      onSuccess: (): Array<Finding> => [{ subject, state: "ok", detail: "bubblewrap confines received Claude chats" }],
      onFailure: ({ message, fix }): Array<Finding> => [
        { subject, state: "missing", detail: `${message}; received Claude chats need it`, ...(fix && { fix }) },
      ],
    },
  )
