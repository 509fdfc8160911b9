import type { Ledger } from "../budget/ledger.ts";
import type { Clock } from "../core/time.ts";
import { ledgerOn } from "../store/ledger.ts";
import { openSqlite } from "../store/sqlite/database.ts";
import { Failure } from "./failure.ts";

export async function openLedger(path: string, clock?: Clock): Promise<Ledger> {
  try {
    return ledgerOn(await openSqlite(path, clock));
  } catch (error) {
    throw new Failure(`Cannot open the store ${path}: ${(error as Error).message}. Check the store setting.`);
  }
}
