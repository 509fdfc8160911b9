import { type Call, type Charge, LOST, settled } from "../budget/call.ts";
import { paceAtEnd } from "../budget/wrap-up.ts";
import { TASK_LIMITS } from "../core/limits.ts";
import type { Books } from "./books.ts";
import { end } from "./lifecycle.ts";

/** Keeps one round of upkeep from holding up the calls that share its transaction. */
const SWEEP_ROWS = 1000;

/** How long the watchers of a gateway that is gone have to come back. */
const RETURN_MS = 60_000;

export async function settle(books: Books, call: Call, charge: Charge): Promise<Call> {
  const after = settled(call, charge, books.now);
  if (!after) return call;
  await books.book(await books.lineage(call.taskKey), call, after, charge);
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

export async function upkeep(books: Books, owner: string, leaseMs: number): Promise<{ lost: number }> {
  await books.tables.renewLease(owner, books.now + leaseMs, books.now);
  const orphans = await books.tables.orphanedCalls(books.now, SWEEP_ROWS);
  for (const call of orphans) await settle(books, call, LOST);
  for (const key of await books.tables.dueTaskKeys(books.now, SWEEP_ROWS)) books.save(await books.task(key));
  for (const key of await books.tables.desertedTaskKeys(owner, books.now, books.now + RETURN_MS)) {
    await end(books, key, { reason: "user_cancelled" });
  }
  return { lost: orphans.length };
}
