import { APP_BALANCE, accountBalance, admit, type Balance } from "../budget/admit.ts";
import { type Day, periodAround } from "../budget/calendar.ts";
import { type Call, countLimitReached } from "../budget/call.ts";
import type { Denial, Reservation, Reserved } from "../budget/ledger.ts";
import type { StopDetail, Task } from "../budget/task.ts";
import type { LimitName } from "../core/limits.ts";
import { fromUsd } from "../core/money.ts";
import type { Books } from "./books.ts";
import { wake } from "./lifecycle.ts";

export async function reserve(books: Books, reservation: Reservation): Promise<Reserved> {
  const { caps, taskKey, ttlMs } = reservation;
  const found = await books.lineage(taskKey);
  const lineage = await wake(books, found, caps.account.maxConcurrentTasks);
  if ("denied" in lineage) return { verdict: "refuse", denial: lineage };

  const refuse = (denial: Denial, by: string, scope: StopDetail["scope"], limit: LimitName): Reserved => {
    if (reservation.optional) return { verdict: "refuse", denial };
    for (const task of found) books.save({ ...task, refusedBy: { scope, limit } });
    return { verdict: "refuse", denial, ownLimit: by === taskKey ? limit : undefined };
  };

  for (const task of lineage) {
    const limit = countLimitReached(task, reservation.kind);
    if (limit) return refuse({ denied: "count", task, limit }, task.key, "task", limit);
  }

  const day = caps.calendar.dayOf(books.now);
  const deadline = lineage[0]?.deadline;
  const timeLeftMs = deadline ? deadline - books.now : undefined;
  const admission = admit(await balancesOf(books, lineage, reservation, day), reservation.quote);
  switch (admission.verdict) {
    case "hold": {
      const { id, account, kind, name, owner } = reservation;
      const call: Call = {
        id,
        taskKey,
        account,
        kind,
        name,
        owner,
        day,
        expiresAt: ttlMs === undefined ? null : books.now + ttlMs,
        startedAt: books.now,
        endedAt: null,
        status: "running",
        held: admission.amount,
        outputCap: admission.outputCap ?? null,
        cost: 0,
        basis: null,
        inputTokens: 0,
        outputTokens: 0,
      };
      await books.book(lineage, undefined, call);
      return { verdict: "hold", call, timeLeftMs };
    }
    case "refuse": {
      const { balance, needed } = admission;
      const resetsAt = balance.period && caps.calendar.startOf(periodAround(day, balance.period).next);
      return refuse({ denied: "money", balance, needed, resetsAt }, balance.id, balance.scope, "maxEstimatedCostUsd");
    }
    default:
      return { ...admission, timeLeftMs };
  }
}

/** Every money limit over a call, innermost first. */
async function balancesOf(books: Books, lineage: Task[], reservation: Reservation, day: Day): Promise<Balance[]> {
  const { account, caps, isQueued } = reservation;
  const balances: Balance[] = [];
  for (const { key, id, limits, spent, held, pinned } of lineage) {
    if (limits.maxEstimatedCostUsd === undefined) continue;
    const limit = fromUsd(limits.maxEstimatedCostUsd);
    balances.push({ scope: "task", id: key, name: id, limit, spent, held, pinned, queued: isQueued(key) });
  }
  for (const [scope, id] of [
    ["account", accountBalance(account)],
    ["app", APP_BALANCE],
  ] as const) {
    const { maxEstimatedCostUsd, period = "day" } = caps[scope];
    if (maxEstimatedCostUsd === undefined) continue;
    const funds = await books.funds(id, periodAround(day, period).first);
    const limit = fromUsd(maxEstimatedCostUsd);
    balances.push({ scope, id, name: account, period, limit, ...funds, queued: isQueued(id) });
  }
  return balances;
}
