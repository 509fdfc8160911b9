import { asObject, asObjects, asText, type JsonObject } from "../core/json.ts";
import type { Conversation, Turn } from "./provider/wire.ts";

export const DEMO_MODEL = "demo-model";

/** A model that is never satisfied: every round, three more searches, for as long as it has the tool. */
export function runawayModel({ toolNames: [name], toolResults }: Conversation): Turn {
  const text = `From ${toolResults} searches: sources disagree. Still open: the price. My allowance ran out.`;
  if (!name) return { outputTokens: 500, text };
  const search = (lead: number) => ({ name, input: { query: `solid-state batteries, lead ${toolResults + lead}` } });
  return { outputTokens: 500, toolCalls: [1, 2, 3].map(search) };
}

class Stopped extends Error {}

/** An ordinary tool loop that knows only a URL and a key. Resolves to its answer, or the error that ended it. */
export async function research(url: string, key: string, onRound: () => Promise<void>): Promise<string> {
  const request = async (path: string, body?: string): Promise<JsonObject> => {
    const headers = { authorization: `Bearer ${key}` };
    const response = await fetch(url + path, { method: body ? "POST" : "GET", headers, body });
    const reply = asObject(await response.json());
    if (!response.ok) throw new Stopped(`${response.status} ${asObject(reply.error).message}`);
    return reply;
  };

  try {
    const tools = asObjects((await request("/v1/tools")).tools).map(({ name, description, inputSchema }) => ({
      type: "function",
      function: { name, description, parameters: inputSchema },
    }));
    const messages: JsonObject[] = [{ role: "user", content: "When will solid-state batteries be cheap?" }];
    for (;;) {
      const completion = await request("/v1/chat/completions", JSON.stringify({ model: DEMO_MODEL, messages, tools }));
      const message = asObject(asObjects(completion.choices)[0]?.message);
      messages.push(message);
      if (!message.tool_calls) return asText(message.content);
      for (const call of asObjects(message.tool_calls)) {
        const { name, arguments: input } = asObject(call.function);
        const result = await request(`/v1/tools/${name}`, asText(input));
        messages.push({ role: "tool", tool_call_id: call.id, content: asObjects(result.content)[0]?.text });
      }
      await onRound();
    }
  } catch (error) {
    if (error instanceof Stopped) return error.message;
    throw error;
  }
}
