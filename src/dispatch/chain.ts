import type { Call } from "../budget/call.ts";
import type { TaskRef } from "../budget/task.ts";
import type { Caller, Naming } from "../tasks/caller.ts";
import type { Operation, Outcome } from "../upstreams/operation.ts";

/** Who is calling, and on whose budget. */
export interface Entry {
  caller: Caller;
  naming: Naming;
  /** Fires when the caller has gone. */
  signal: AbortSignal;
}

export interface CallContext<Reply> extends Entry {
  account: string;
  task?: TaskRef;
  operation: Operation<Reply>;
}

export interface Attempt<Reply> extends CallContext<Reply> {
  hold?: Call;
}

export type CallStep = <Reply>(
  call: CallContext<Reply>,
  next: (call: CallContext<Reply>) => Promise<Reply>,
) => Promise<Reply>;

export type AttemptStep = <Reply>(
  attempt: Attempt<Reply>,
  next: (attempt: Attempt<Reply>) => Promise<Outcome<Reply>>,
) => Promise<Outcome<Reply>>;

type Handler<Context, Result> = (context: Context) => Promise<Result>;

/** Runs `steps` in order around `last`. */
export function chain<Context, Result>(
  steps: ((context: Context, next: Handler<Context, Result>) => Promise<Result>)[],
  last: Handler<Context, Result>,
): Handler<Context, Result> {
  return steps.reduceRight<Handler<Context, Result>>((next, step) => (context) => step(context, next), last);
}
