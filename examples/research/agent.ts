import OpenAI from "openai";
import type { Task, Taskgate } from "taskgate/sdk";

export const QUEUE = "research";

export const PLAN =
  "List eight short questions that together answer the user's. Write one on each line, and nothing else.";

const ANSWER = "Answer the question in two sentences from the search results, and name the source's URL.";

/** The research itself. Nothing here knows about budgets: a call that does not fit simply throws. */
export function researcher(gate: Taskgate) {
  // One client for all tasks. Its fetch sends each request to the gateway, as a call of the current task.
  const openai = new OpenAI({ baseURL: `${gate.url}/v1`, apiKey: "unused", fetch: gate.fetch });

  async function ask(system: string, user: string, signal: AbortSignal): Promise<string> {
    const messages = [
      { role: "system" as const, content: system },
      { role: "user" as const, content: user },
    ];
    const { choices } = await openai.chat.completions.create(
      { model: String(process.env.MODEL), messages },
      { signal },
    );
    return choices[0]?.message.content ?? "";
  }

  return {
    async plan(task: Task, question: string): Promise<string[]> {
      const lines = (await ask(PLAN, question, task.signal)).split("\n");
      return lines.map((line) => line.replace(/^[-*\d.)\s]+/, "").trim()).filter(Boolean);
    },

    async answer(task: Task, question: string, signal: AbortSignal): Promise<string> {
      const { content, isError } = await task.tool("web__search", { query: question, max_results: 3 });
      const results = content.map(({ text }) => text).join("\n");
      if (isError) throw new Error("The search failed");
      return ask(ANSWER, `${question}\n\n${results}`, signal);
    },
  };
}
