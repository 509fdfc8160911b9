import type { Ledger } from "../budget/ledger.ts";
import type { Repetition } from "../budget/repeats.ts";
import type { TaskRef } from "../budget/task.ts";
import type { Limits } from "../core/limits.ts";
import { Refusal } from "../core/refusal.ts";
import type { Tasks } from "../tasks/tasks.ts";

/** What the two steps that look for loops share. */
export interface RepeatNeeds {
  ledger: Ledger;
  tasks: Tasks;
  limits(): Limits;
  /** A keyed hash, so that the store cannot be searched for guessed content. */
  fingerprint(text: string): string;
  isPolling(tool: string): boolean;
}

export const stopLoop = (
  tasks: Tasks,
  task: TaskRef,
  limit: "repeats" | "maxSameCalls",
  { tools, times }: Repetition,
) => tasks.end(task, { reason: "repeated_action", detail: { scope: "task", limit, tools, times } });

/** What is paid for goes out even if the store cannot take note of it. The next call meets that store itself. */
export function unlessUnavailable(error: unknown): undefined {
  if (!(error instanceof Refusal)) throw error;
}
