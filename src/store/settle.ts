import { type Call, type Charge, LOST, settled } from "../budget/call.ts";
import type { Books } from "./books.ts";

/** Keeps one round of upkeep from holding up the calls that share its transaction. */
const SWEEP_ROWS = 1000;

export async function settle(books: Books, call: Call, charge: Charge): Promise<Call> {
  const after = settled(call, charge, books.now);
  if (!after) return call;
  await books.book(await books.lineage(call.taskKey), call, after, charge);
  for (const reference of charge.references ?? []) {
    await books.tables.insertReference({ ...reference, account: call.account }, books.now);
  }
  return after;
}

export async function upkeep(books: Books, owner: string, leaseMs: number): Promise<{ lost: number }> {
  await books.tables.renewLease(owner, books.now + leaseMs, books.now);
  const orphans = await books.tables.orphanedCalls(books.now, SWEEP_ROWS);
  for (const call of orphans) await settle(books, call, LOST);
  for (const key of await books.tables.dueTaskKeys(books.now, SWEEP_ROWS)) books.save(await books.task(key));
  return { lost: orphans.length };
}
