// Takes the facts of a chat, newest first, and keeps what a brief needs. One digester serves every kind of source.
// Going backwards, the first plan or summary met is the current one, and a reader can skip what is no longer needed.
import { isUsageLimit } from "../usageLimit.ts"
import { Commands } from "./commands.ts"
import { type Digest, mostFiles, type Run, type Said, type Step } from "./digest.ts"
import { gist, maskedBeginning, maskedEnding, secretReach } from "./excerpt.ts"
import { askedLength, type Candidate, isAssent, isNudge, isOnlyToGoOn, Ranking, Shortlist } from "./instructions.ts"
import { type Unpacked, unpack } from "./markup.ts"
import { RecentMessages, type Window } from "./recentMessages.ts"
import { mask } from "./secrets.ts"

const longestRequest = 56_000
const longestSummary = 32_000
const mostSteps = 200
const shortAnswer = 60

interface State {
  readonly messages: RecentMessages
  readonly shortlist: Shortlist
  readonly commands: Commands
  readonly files: Set<string>
  /** Steps that are created and changed one at a time, by id. */
  readonly tasks: Map<string, Partial<Step> & { readonly isCreated?: boolean }>
  prompts: number
  said: number
  original?: Said | undefined
  latest?: Said | undefined
  /** A short answer, whose question is in the reply that comes next. A bare "yes" is no candidate without one. */
  answer?: { readonly said: Said; readonly candidate?: Candidate; reply: string } | undefined
  plan?: ReadonlyArray<Step> | undefined
  proposal?: string | undefined
  summary?: string | undefined
  stop?: string | undefined
  model?: string | undefined
}

const clip = (text: string, length: number): string => (text.length > length ? gist(mask(text), length) : text)

const isDecision = ({ text, asked }: Omit<Said, "back">): boolean => asked !== undefined && !isNudge(text)

export class Digester {
  private state: State

  constructor(window?: Window) {
    this.state = {
      messages: new RecentMessages(window),
      shortlist: new Shortlist(new Ranking()),
      commands: new Commands(),
      files: new Set(),
      tasks: new Map(),
      prompts: 0,
      said: 0,
    }
  }

  get needsReplies(): boolean {
    return this.state.messages.needsText || this.state.answer !== undefined
  }
  get needsCommands(): boolean {
    return this.state.commands.needsMore
  }
  needsFile(path?: string): boolean {
    return this.state.files.size < mostFiles && (path === undefined || !this.state.files.has(path))
  }
  get needsPlan(): boolean {
    return this.state.plan === undefined
  }
  get needsSummary(): boolean {
    return this.state.summary === undefined
  }
  get needsModel(): boolean {
    return this.state.model === undefined
  }
  /** Whether it has been told anything of the conversation itself. */
  get hasBegun(): boolean {
    return this.state.stop !== undefined
  }
  get prompts(): number {
    return this.state.prompts
  }

  /** Gives the way to forget all that is told from now on, should it turn out to be a rewound branch. */
  bookmark(): () => void {
    const { messages, shortlist, commands, files, tasks } = this.state
    const saved: State = {
      ...this.state,
      messages: messages.copy(),
      shortlist: shortlist.copy(),
      commands: commands.copy(),
      files: new Set(files),
      tasks: new Map(tasks),
    }
    return () => {
      this.state = saved
    }
  }

  prompt(text: string, seq = 0): void {
    const { state } = this
    this.stopped("had not answered the last prompt")
    this.endAnswer()
    state.prompts++
    const capsule = unpack(text)
    if (capsule !== undefined) return this.inherit(capsule, seq)
    state.messages.addPrompt(text, seq)
    this.request(text)
  }

  /** What the user said through a tool: the answer to its question, or the reason for refusing it. */
  decision(text: string, asked?: string): void {
    const said = { text, back: this.state.said++, asked: asked && maskedBeginning(asked, askedLength) }
    this.state.shortlist.add(said, true)
  }

  reply(text: string): void {
    this.chunk(text, 0, false)
    if (text.trim() !== "") this.endAnswer()
  }

  /** A piece of a streamed reply, which `runsOn` into the piece that was told before it. */
  chunk(text: string, seq: number, runsOn: boolean): void {
    const { messages, answer } = this.state
    this.stopped("had finished its turn")
    messages.addReply(text, seq, runsOn)
    if (answer === undefined) return
    answer.reply = text + answer.reply
    if (answer.reply.length > 4000) this.endAnswer()
  }

  /** In place of `reply`, once `needsReplies` is false. */
  countReply(bytes: number): void {
    this.state.messages.countReply(bytes, false)
  }

  usedTool(): void {
    this.stopped("stopped in the middle of a turn")
    this.endAnswer()
  }

  ran(run: Run): void {
    this.state.commands.add(run)
  }

  changed(path: string): void {
    if (this.needsFile() && path !== "") this.state.files.add(path.length > 1000 ? maskedEnding(path, 1000) : path)
  }

  /** A whole plan, which replaces any before it. */
  planned(steps: ReadonlyArray<Step>): void {
    if (!this.needsPlan) return
    const tasks = this.taskSteps()
    const current = tasks.length > 0 ? tasks : steps
    // Of too many steps, the oldest finished ones go first.
    let surplus = current.length - mostSteps
    this.state.plan = current
      .filter(({ status }) => status !== "completed" || surplus-- <= 0)
      .slice(0, mostSteps)
      .map(({ text, status }) => ({ text: clip(text, 400), status: /^\w{1,20}$/.test(status) ? status : "pending" }))
  }

  task(
    id: string,
    { text, status }: { text?: string | undefined; status?: string | undefined },
    isCreated: boolean,
  ): void {
    const { tasks } = this.state
    const newer = tasks.get(id)
    if (newer?.isCreated || (newer === undefined && tasks.size >= 10 * mostSteps)) return
    // Set anew, so that the map ends up in the order of creation.
    tasks.delete(id)
    tasks.set(id, { ...(text && { text: clip(text, 400) }), ...(status && { status }), ...newer, isCreated })
  }

  proposed(text: string): void {
    if (text.trim() !== "") this.state.proposal ??= clip(text, longestSummary)
  }

  summarized(text: string): void {
    if (text.trim() !== "") this.state.summary ??= clip(text, longestSummary)
  }

  /** Completes "The previous agent ...". Only the newest fact of a chat says how it ended. */
  stopped(how: string): void {
    this.state.stop ??= how
  }

  failed(error: string, isLimit = isUsageLimit(error)): void {
    if (this.state.stop !== undefined) return
    this.stopped(`${isLimit ? "hit a usage limit" : "failed"}: ${maskedBeginning(error, 400)}`)
  }

  interrupted(): void {
    this.stopped("was interrupted by the user")
  }

  usedModel(model: string | undefined): void {
    this.state.model ??= model?.slice(0, 100)
  }

  /** All that came before, already digested. With `seq`, its messages count as being at that record. */
  addOlder(older: Digest, seq?: number): void {
    const { state } = this
    this.endAnswer()
    state.messages.addOlder(older, seq)
    state.commands.addOlder(older)
    const moved = (said: Said): Said => ({ ...said, back: said.back + state.said })
    const words = [older.latest, ...older.instructions, older.original].flatMap((said) => (said ? moved(said) : []))
    for (const said of words.toSorted((a, b) => a.back - b.back)) state.shortlist.add(said, isDecision(said))
    state.latest ??= older.latest && moved(older.latest)
    if (older.original !== undefined) state.original = moved(older.original)
    state.said = Math.max(state.said, ...words.map(({ back }) => back + 1))
    state.shortlist.dropped += older.droppedInstructions
    state.prompts += older.prompts
    for (const path of older.files) this.changed(path)
    if (older.plan !== undefined) this.planned(older.plan)
    state.proposal ??= older.proposal
    state.summary ??= older.summary
    state.stop ??= older.stop
    state.model ??= older.model
  }

  finish(): Digest {
    this.endAnswer()
    if (this.taskSteps().length > 0) this.planned([])
    const { messages, shortlist, commands, files, prompts, original, latest, plan, proposal, summary, stop, model } =
      this.state
    const pinned = (said: Said | undefined): Said | undefined =>
      said && { ...said, text: clip(said.text, longestRequest) }
    const best = shortlist.best()
    return {
      ...messages.finish(),
      ...commands.finish(),
      prompts,
      original: pinned(original),
      latest: latest && pinned({ ...latest, asked: best.find(({ back }) => back === latest.back)?.asked }),
      instructions: best.filter(({ back }) => back !== original?.back && back !== latest?.back),
      droppedInstructions: shortlist.dropped,
      files: [...files],
      plan,
      proposal,
      summary,
      stop,
      model,
    }
  }

  private request(text: string): void {
    const { state } = this
    if (isNudge(text)) {
      if (isAssent(text)) state.answer = { said: { text, back: state.said++ }, reply: "" }
      return
    }
    const said = { text, back: state.said++ }
    state.latest ??= said
    state.original = said
    const candidate = state.shortlist.add(said)
    if (candidate !== undefined && text.length < shortAnswer) state.answer = { said, candidate, reply: "" }
  }

  private endAnswer(): void {
    const { answer } = this.state
    this.state.answer = undefined
    if (answer === undefined || !/[?？](?:\s|\*|$)/.test(answer.reply.slice(-askedLength))) return
    const { said, candidate, reply } = answer
    if (candidate === undefined && isOnlyToGoOn(reply)) return
    const asked = reply.trim().slice(-2 * secretReach)
    if (candidate === undefined) this.state.shortlist.add({ ...said, asked })
    else candidate.asked = asked
  }

  /** Without this, each handoff would bury the original request one level deeper. */
  private inherit(capsule: Unpacked, seq: number): void {
    const { original, instructions, task, answers, queued, added, summary, proposal, plan, files } = capsule
    this.state.messages.addPrompt(`[A brief of the work before this point.]\n${added}`.trim(), seq)
    if (task === undefined) this.request(added)
    else if (!isNudge(added)) this.decision(added)
    const keep = (words: Unpacked["instructions"]): void => {
      for (const each of words.toReversed())
        this.state.shortlist.add({ ...each, back: this.state.said++ }, isDecision(each))
    }
    for (const { text } of queued.toReversed()) this.decision(text)
    keep(answers)
    if (task !== undefined) this.request(task)
    keep(instructions)
    if (original !== undefined) this.request(original)
    this.state.answer = undefined
    this.summarized(summary ?? "")
    this.proposed(proposal ?? "")
    if (plan.length > 0) this.planned(plan)
    for (const path of files) this.changed(path)
  }

  private taskSteps(): Array<Step> {
    return [...this.state.tasks.values()]
      .reverse()
      .flatMap(({ text, status = "pending" }) => (text === undefined || status === "deleted" ? [] : { text, status }))
  }
}
