import { APP_BALANCE, accountBalance } from "../budget/admit.ts";
import type { Day } from "../budget/calendar.ts";
import { booked, type Call, type Charge, type Funds, movement } from "../budget/call.ts";
import { asOf, type Task } from "../budget/task.ts";
import type { Instant } from "../core/time.ts";
import type { Tables } from "./tables.ts";

const plus = (a: Funds, b: Funds): Funds => ({
  spent: a.spent + b.spent,
  held: a.held + b.held,
  pinned: a.pinned + b.pinned,
});

/** One transaction's view of the tables. A task or balance is read and written once, however many calls touch it. */
export class Books {
  readonly #tasks = new Map<string, Task>();
  readonly #changed = new Map<string, Task>();
  readonly #stored = new Map<string, Funds>();
  readonly #moved = new Map<string, Map<Day, Funds>>();

  constructor(
    readonly tables: Tables,
    readonly now: Instant,
  ) {}

  async task(key: string): Promise<Task> {
    const task = this.#tasks.get(key) ?? (await this.tables.task(key));
    if (!task) throw new Error(`The store has no task ${key}`);
    this.#tasks.set(key, task);
    return asOf(task, this.now);
  }

  /** A task, then its ancestors up to the root. */
  async lineage(key: string | null | undefined): Promise<Task[]> {
    if (!key) return [];
    const task = await this.task(key);
    const lineage = [task];
    for (const ancestor of task.ancestors) lineage.push(await this.task(ancestor));
    return lineage;
  }

  save(task: Task): void {
    this.#tasks.set(task.key, task);
    this.#changed.set(task.key, task);
  }

  async runningRoots(account: string): Promise<number> {
    await this.#writeTasks();
    return this.tables.runningRoots(account, this.now);
  }

  async funds(balanceId: string, first: Day): Promise<Funds> {
    const span = `${first} ${balanceId}`;
    let funds = this.#stored.get(span) ?? (await this.tables.funds(balanceId, first));
    this.#stored.set(span, funds);
    for (const [day, change] of this.#moved.get(balanceId) ?? []) if (day >= first) funds = plus(funds, change);
    return funds;
  }

  /** Records a call's new state, and carries the difference into every total above it. */
  async book(lineage: Task[], before: Call | undefined, after: Call, charge?: Charge): Promise<void> {
    await (before ? this.tables.updateCall(after) : this.tables.insertCall(after));
    for (const task of lineage) this.save(booked(task, before, after, charge));
    const change = movement(before, after);
    for (const balanceId of [accountBalance(after.account), APP_BALANCE]) {
      const days = this.#moved.get(balanceId) ?? new Map<Day, Funds>();
      const earlier = days.get(after.day);
      this.#moved.set(balanceId, days.set(after.day, earlier ? plus(earlier, change) : change));
    }
  }

  async close(): Promise<void> {
    await this.#writeTasks();
    for (const [balanceId, days] of this.#moved) {
      for (const [day, change] of days) await this.tables.addFunds(balanceId, day, change);
    }
  }

  async #writeTasks(): Promise<void> {
    for (const task of this.#changed.values()) await this.tables.updateTask(task);
    this.#changed.clear();
  }
}
