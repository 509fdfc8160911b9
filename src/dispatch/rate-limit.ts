import type { Tasks } from "../tasks/tasks.ts";
import type { CallStep } from "./chain.ts";

/** The account's rate limit. It comes first, because measuring a request takes work. */
export const rateLimit =
  (tasks: Tasks): CallStep =>
  async (call, next) => {
    await tasks.enter(call.account, "calls");
    return next(call);
  };
