import type { Day } from "../budget/calendar.ts";
import type { Call, Funds } from "../budget/call.ts";
import type { OwnedReference, Page, TaskQuery, Token, Watch } from "../budget/ledger.ts";
import type { Task } from "../budget/task.ts";
import type { Trail } from "../budget/trail.ts";
import type { Instant } from "../core/time.ts";
import type { Bucket } from "../resilience/rate-limit.ts";

type Eventually<T> = T | Promise<T>;

/** All that a database has to provide. Every decision is made above it, once for all stores. */
export interface Database {
  readonly tables: Tables;
  /** Runs `work` as if no other writer existed, and commits all of it or none. */
  transaction<T>(work: (tables: Tables) => Promise<T>): Promise<T>;
  now(): Instant;
  close(): Eventually<void>;
}

export interface Tables {
  task(key: string): Eventually<Task | undefined>;
  tasksCalled(id: string, account?: string): Eventually<Task[]>;
  tasks(query: TaskQuery, now: Instant): Eventually<Task[]>;
  tasksWith(keys: string[]): Eventually<Task[]>;
  endedAmong(keys: string[]): Eventually<Task[]>;
  idempotentTaskKey(digest: string): Eventually<string | undefined>;
  childKeys(parentKey: string): Eventually<string[]>;
  dueTaskKeys(now: Instant, limit: number): Eventually<string[]>;
  runningRoots(account: string, now: Instant): Eventually<number>;
  insertTask(task: Task, idempotencyDigest?: string): Eventually<void>;
  updateTask(task: Task): Eventually<void>;

  trail(taskKey: string): Eventually<Trail | undefined>;
  putTrail(taskKey: string, trail: Trail): Eventually<void>;

  insertWatch(watch: Watch): Eventually<void>;
  leaveWatch(id: string, dueAt: Instant): Eventually<void>;
  deleteWatch(id: string): Eventually<void>;
  /**
   * Drops the watches that are due, and names their tasks unless another watch is connected or within its grace.
   * First, watches whose owner holds no lease fall due at `orphansDueAt`, and those of `owner` no longer do.
   */
  desertedTaskKeys(owner: string, now: Instant, orphansDueAt: Instant): Eventually<string[]>;

  call(id: string): Eventually<Call | undefined>;
  calls(taskKey: string, page: Page): Eventually<Call[]>;
  /** Running calls past their expiry, or whose owner holds no lease. */
  orphanedCalls(now: Instant, limit: number): Eventually<Call[]>;
  insertCall(call: Call): Eventually<void>;
  updateCall(call: Call): Eventually<void>;

  /** The sum of the days from `first` on. */
  funds(balanceId: string, first: Day): Eventually<Funds>;
  addFunds(balanceId: string, day: Day, change: Funds): Eventually<void>;

  token(digest: string): Eventually<Token | undefined>;
  insertToken(token: Token): Eventually<void>;
  references(ids: string[]): Eventually<OwnedReference[]>;
  insertReference(reference: OwnedReference, at: Instant): Eventually<void>;
  bucket(id: string): Eventually<Bucket | undefined>;
  putBucket(id: string, bucket: Bucket): Eventually<void>;
  /** Sets one lease and drops those that have lapsed. */
  renewLease(owner: string, until: Instant, now: Instant): Eventually<void>;
}
