// `allow` and `deny`.
import * as Effect from "effect/Effect"
import { digText } from "../../domain/json.ts"
import { oneLine, print } from "../support/output.ts"
import { CliError, usageError } from "../support/runVerb.ts"
import { connectChat } from "./connect.ts"
import { answer, type Choice, choicesOf, shortId, type Waiting } from "./requests.ts"

const titleOf = ({ request }: Waiting): string => oneLine(digText(request.toolCall, "title") ?? "a tool call")

export const decide = Effect.fnUntraced(function* (key: string, requestId: string | undefined, choice: Choice) {
  const client = yield* connectChat
  const { sessionId, name, pending } = yield* client.call("_acpmux/info", { sessionId: key })
  const matching = pending.filter(({ permissionId }) => permissionId.endsWith(requestId ?? ""))
  const [only] = matching
  if (only === undefined) {
    const which = requestId === undefined ? "no request" : `no request ${requestId}`
    return yield* new CliError({ message: `${which} is waiting in ${name}. See: acpmux show ${name}` })
  }
  if (matching.length > 1) {
    const list = matching.map((each) => `\n  ${shortId(each.permissionId)}  ${titleOf(each)}`)
    return yield* usageError(`several requests are waiting. Add the id of one:${list.join("")}`)
  }
  if (!choicesOf(only.request).includes(choice)) {
    return yield* usageError(
      `the agent does not offer that. Try it ${choice === "always" ? "without" : "with"} --always.`,
    )
  }
  yield* answer(client, sessionId, only, choice)
  yield* print(`${choice === "no" ? "Denied" : "Allowed"}: ${titleOf(only)}`)
})
