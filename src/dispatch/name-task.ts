import type { TaskRef } from "../budget/task.ts";
import type { Tasks } from "../tasks/tasks.ts";
import type { Entry } from "./chain.ts";

/** A token's own task, whatever the headers say; else the one that the request names. */
export async function taskOf(tasks: Tasks, { caller, naming }: Entry, account: string): Promise<TaskRef | undefined> {
  if (caller.token || naming.id === undefined) return caller.token?.task;
  return tasks.named(account, naming.id, naming);
}
