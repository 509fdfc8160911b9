import type { CallStep } from "./chain.ts";

/** Refuses what is too large before it can open a task or wait for money. */
export const size: CallStep = async (call, next) => {
  await call.operation.measure?.(call.account, call.signal);
  return next(call);
};
