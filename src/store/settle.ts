import { type Call, type Charge, settled } from "../budget/call.ts";
import { paceAtEnd } from "../budget/wrap-up.ts";
import { TASK_LIMITS } from "../core/limits.ts";
import type { Books } from "./books.ts";
import { end } from "./lifecycle.ts";

export async function settle(books: Books, callId: string, charge: Charge): Promise<Call | undefined> {
  const call = await books.call(callId);
  const after = call && settled(call, charge, books.now);
  if (!call || !after) return call;
  books.book(await books.lineage(call.taskKey), call, after, charge);
  if (call.taskKey && call.kind === "model" && call.status === "running") await afterRound(books, call.taskKey, after);
  for (const reference of charge.references ?? []) {
    await books.tables.insertReference({ ...reference, account: call.account }, books.now);
  }
  return after;
}

/** A task ends with its last word. One that the provider refused may be tried again. */
async function afterRound(books: Books, key: string, call: Call): Promise<void> {
  const task = await books.task(key);
  const spoken = call.wrapUp !== null && task.lastWord === "taken";
  const unheard = spoken && call.status !== "ok" && call.cost === 0;
  books.save({ ...task, pace: paceAtEnd(task.pace, call), lastWord: unheard ? "unused" : task.lastWord });
  const limit = TASK_LIMITS.find((name) => name === call.wrapUp);
  if (!spoken || !limit || call.status !== "ok") return;
  await end(books, key, { reason: "budget_exhausted", detail: { scope: "task", limit }, onlyIfQuiet: true });
}
