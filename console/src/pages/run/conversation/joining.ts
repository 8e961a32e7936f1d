import type { Shapes } from "@/api/client";
import { isRecord, parseJson } from "@/api/json";
import type { Entry } from "./queries";

/** A tool call, with whatever is known of it. A step may also call a tool that no model asked for. */
export type Call = {
  id?: string;
  name: string;
  arguments: unknown;
  use?: Shapes["ToolUse"];
  approval?: Shapes["Approval"];
  /** What the model was told. */
  result?: string;
};
/** What came after a reply: a tool call, or a question of the step's own. */
export type Act = Call | Shapes["AskedApproval"];
export type Exchange = { turn: Shapes["Turn"]; messages: Shapes["Message"][]; acts: Act[] };

export function parsed(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

const inOrder = (value: unknown) =>
  JSON.stringify(value, (_, each) => (isRecord(each) ? Object.fromEntries(Object.entries(each).sort(byName)) : each));
const byName = ([a]: [string, unknown], [b]: [string, unknown]) => (a < b ? -1 : 1);

/** The function may have been given its defaults too. */
const agree = (asked: unknown, given: unknown) =>
  isRecord(asked) &&
  isRecord(given) &&
  Object.entries(asked).every(([name, value]) => inOrder(value) === inOrder(given[name]));

/** Puts each tool's approval and result with the call that asked for it. `before` came before any turn. */
export function joined(entries: Entry[]): { before: Act[]; conversations: Exchange[][] } {
  const [before, conversations] = [[] as Act[], new Map<number, Exchange[]>()];
  // By conversation, the calls of its latest turn.
  const pending = new Map<number, Call[]>();
  let latest = before;
  const callOf = (name: string, given: unknown, isFree: (call: Call) => boolean): Call => {
    const named = [...pending.values()].flat().filter((call) => call.name === name && isFree(call));
    const asked = named.find((call) => agree(call.arguments, given));
    if (asked) return asked;
    // What was really approved or run is never shown under other arguments.
    const own = { name, arguments: given };
    latest.push(own);
    pending.set(0, [...(pending.get(0)?.filter((call) => !call.use) ?? []), own]);
    return own;
  };
  for (const entry of entries) {
    if (entry.kind === "turn") {
      const earlier = pending.get(entry.conversation) ?? [];
      const messages = entry.messages.filter(({ toolCallId, content }) => {
        const call = earlier.find(({ id, result }) => id === toolCallId && result === undefined);
        if (call) call.result = content;
        return !call;
      });
      const calls = (entry.reply?.toolCalls ?? []).map((call) => ({ ...call, arguments: parsed(call.arguments) }));
      if (calls.length) pending.set(entry.conversation, calls);
      else pending.delete(entry.conversation);
      latest = [...calls];
      const turns = conversations.get(entry.conversation) ?? [];
      turns.push({ turn: entry, messages, acts: latest });
      conversations.set(entry.conversation, turns);
    } else if (entry.kind === "tool") {
      callOf(entry.name, entry.arguments, ({ use }) => !use || !!use.error).use = entry;
    } else {
      const { request } = entry.approval;
      if (isRecord(request) && typeof request.tool === "string" && isRecord(request.arguments))
        callOf(request.tool, request.arguments, (call) => !call.approval && !call.use).approval = entry.approval;
      else latest.push(entry);
    }
  }
  return { before, conversations: [...conversations.values()] };
}
