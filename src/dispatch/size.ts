import type { Tasks } from "../tasks/tasks.ts";
import type { CallStep } from "./chain.ts";

/** Refuses what is too large before it can wait for money. */
export const size =
  (tasks: Tasks): CallStep =>
  async (call, next) => {
    const { operation, account, flight } = call;
    await operation.measure?.({ account, signal: flight.signal, requireOpen: () => tasks.requireOpen(flight.task) });
    return next(call);
  };
