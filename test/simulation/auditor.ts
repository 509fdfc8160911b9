import type { Call } from "../../src/budget/call.ts";
import type { Tables } from "../../src/store/tables.ts";

export const ACCOUNT_CAP = 700;

export const TASKS: Record<string, { limit: number; parentKey?: string }> = {
  root: { limit: 600 },
  left: { limit: 300, parentKey: "root" },
  right: { limit: 450, parentKey: "root" },
  other: { limit: 400 },
};

/** How long a waiter that has asked is sure of its place. */
const PLACE_MS = 1000;

const balancesOf = ({ taskKey }: Call) => [taskKey, TASKS[String(taskKey)]?.parentKey, "account:acme"];

const committedIn = (calls: Call[]) =>
  calls.reduce((sum, call) => sum + (call.status === "running" ? call.held : call.cost), 0);

function ensure(holds: boolean, promise: string): void {
  if (!holds) throw new Error(promise);
}

/** Keeps its own books from the rows that are committed, and holds the ledger to them. */
export class Auditor {
  readonly #calls = new Map<string, Call>();
  readonly #bills = new Map<string, number>();
  #waiters: { owner: string; wish: { since?: number; balanceId?: string }; askedAt: number }[] = [];

  constructor(private readonly tables: Tables) {}

  committed(calls: Call[]): void {
    for (const call of calls) {
      const { status = "running" } = this.#calls.get(call.id) ?? {};
      // Only its owner's late word may replace the charge for a lost call.
      ensure(status === "running" || (status === "lost" && call.status !== "lost"), "A hold ended twice");
      this.#calls.set(call.id, call);
    }
    for (const [key, { limit }] of Object.entries(TASKS))
      ensure(committedIn(this.#under(key)) <= limit, "A hold passed a limit");
    const all = [...this.#calls.values()];
    for (const { day } of calls)
      ensure(committedIn(all.filter((call) => call.day === day)) <= ACCOUNT_CAP, "A hold passed a limit");
  }

  billed({ id }: Call, cost: number): void {
    this.#bills.set(id, cost);
  }

  waits(owner: string, wish: { since?: number; balanceId?: string }, askedAt: number): void {
    this.#waiters = this.#waiters.filter(
      (other) => other.owner !== owner || (other.wish.since !== wish.since && other.wish.balanceId !== wish.balanceId),
    );
    this.#waiters.push({ owner, wish: { ...wish }, askedAt });
  }

  leaves(owner: string, { since }: { since?: number }): void {
    this.#waiters = this.#waiters.filter((other) => other.owner !== owner || other.wish.since !== since);
  }

  /** After a failed write or a jump of the clock, nobody is sure of a place until it has asked again. */
  forgetWaiters(): void {
    this.#waiters = [];
  }

  granted(call: Call, since: number, now: number): void {
    const overtaken = this.#waiters.some(
      ({ owner, wish, askedAt }) =>
        owner !== call.owner &&
        Number(wish.since) < since &&
        now < askedAt + PLACE_MS &&
        balancesOf(call).includes(wish.balanceId),
    );
    ensure(!overtaken, "A waiter was overtaken");
  }

  async checkTotals(): Promise<void> {
    for (const { key, spent, held } of await this.tables.tasksWith(Object.keys(TASKS))) {
      ensure(spent + held === committedIn(this.#under(key)), "A total is not the sum of its calls");
    }
    const { spent, held } = await this.tables.funds("app", "");
    ensure(spent + held === committedIn([...this.#calls.values()]), "A total is not the sum of its calls");
  }

  checkEnd(): void {
    for (const { id, status, cost } of this.#calls.values()) {
      ensure(status !== "running", "A hold never ended");
      ensure(cost >= (this.#bills.get(id) ?? 0), "The ledger shows less than the bill");
    }
  }

  #under(key: string): Call[] {
    return [...this.#calls.values()].filter((call) => balancesOf(call).includes(key));
  }
}
