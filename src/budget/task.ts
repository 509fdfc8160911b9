import type { JsonObject } from "../core/json.ts";
import type { LimitName, TaskLimits } from "../core/limits.ts";
import type { Money } from "../core/money.ts";
import type { Instant } from "../core/time.ts";
import type { Scope } from "./admit.ts";

export type StopReason = "completed" | "budget_exhausted" | "user_cancelled" | "failed" | "abandoned";

export interface StopDetail {
  /** `parent` if the task ended because an ancestor did. */
  scope: Scope | "parent";
  limit?: LimitName;
}

/** What never changes about a task. */
export interface TaskRef {
  /** Unique in the store. */
  key: string;
  /** What callers know it by: the key, or a name of their own that is unique in the account. */
  id: string;
  account: string;
  /** Keys, from the parent up to the root. */
  ancestors: string[];
}

/** Totals include those of every descendant. */
export interface Task extends TaskRef {
  type: string;
  parentId: string | null;
  limits: TaskLimits;
  idleMs: number;
  createdAt: Instant;
  activeAt: Instant;
  /** The earliest of its own and its ancestors'. */
  deadline: Instant | null;
  endedAt: Instant | null;
  stopReason: StopReason | null;
  stopDetail: StopDetail | null;
  /** The limit that last refused one of its calls. */
  refusedBy: StopDetail | null;
  cutShort: boolean;
  result: JsonObject | null;
  modelCalls: number;
  toolCallsMade: number;
  toolCallsAsked: number;
  openCalls: number;
  inputTokens: number;
  outputTokens: number;
  spent: Money;
  held: Money;
  pinned: Money;
}

export const MAX_DEPTH = 8;

export type Birth = Pick<Task, "key" | "id" | "account" | "type" | "limits" | "idleMs">;

export function newTask(
  { key, id, account, type, limits, idleMs }: Birth,
  parent: Task | undefined,
  now: Instant,
): Task {
  const deadline = Math.min(now + (limits.maxDurationMs ?? Infinity), parent?.deadline ?? Infinity);
  return {
    key,
    id,
    account,
    type,
    limits,
    idleMs,
    ancestors: parent ? [parent.key, ...parent.ancestors] : [],
    parentId: parent?.id ?? null,
    createdAt: now,
    activeAt: now,
    deadline: Number.isFinite(deadline) ? deadline : null,
    endedAt: null,
    stopReason: null,
    stopDetail: null,
    refusedBy: null,
    cutShort: false,
    result: null,
    modelCalls: 0,
    toolCallsMade: 0,
    toolCallsAsked: 0,
    openCalls: 0,
    inputTokens: 0,
    outputTokens: 0,
    spent: 0,
    held: 0,
    pinned: 0,
  };
}

/** `abandoned` is only the gateway's guess: a new call, or a real ending, replaces it. */
export const isOver = (task: Task): boolean => task.stopReason !== null && task.stopReason !== "abandoned";

/** The first reason stands. */
export function stop(task: Task, reason: StopReason, detail: StopDetail | null, at: Instant): Task {
  return isOver(task) ? task : { ...task, stopReason: reason, stopDetail: detail, endedAt: at };
}

const outOfTime = (task: Task, at: Instant): Task =>
  stop(task, "budget_exhausted", { scope: "task", limit: "maxDurationMs" }, at);

/** When a running task will end by itself if nothing else happens. */
export function dueAt(task: Task): Instant | null {
  if (task.stopReason !== null) return null;
  const due = Math.min(task.deadline ?? Infinity, task.openCalls > 0 ? Infinity : task.activeAt + task.idleMs);
  return Number.isFinite(due) ? due : null;
}

/** The task as it stands now. Applied on every read, so no decision depends on a timer having run. */
export function asOf(task: Task, now: Instant): Task {
  const due = dueAt(task);
  if (due === null || due > now) return task;
  return due === task.deadline ? outOfTime(task, due) : stop(task, "abandoned", null, due);
}

/** The task as a sign of life leaves it: no longer abandoned, though its deadline has not waited. */
export function revive(task: Task, now: Instant): Task {
  if (isOver(task)) return task;
  if (task.deadline !== null && task.deadline <= now) return outOfTime(task, task.deadline);
  return { ...task, activeAt: now, stopReason: null, endedAt: null };
}

export const toolCalls = (task: Task): number => Math.max(task.toolCallsMade, task.toolCallsAsked);

export const isPartial = (task: Task): boolean =>
  (task.stopReason !== null && task.stopReason !== "completed") || task.refusedBy !== null || task.cutShort;
