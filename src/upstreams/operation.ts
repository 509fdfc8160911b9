import type { Call, Charge } from "../budget/call.ts";
import { Refusal } from "../core/refusal.ts";
import type { Quotable } from "../tasks/holds.ts";

/** A model call or a tool call, as the chains see it. */
export interface Operation<Reply> extends Quotable {
  /** Whatever must be looked up or measured before quoting. Throws the refusal if it is too large. */
  measure?(account: string, signal: AbortSignal): Promise<void>;
  /** Resolves when the upstream has finished, however that went. */
  send(hold: Call, signal: AbortSignal): Promise<Outcome<Reply>>;
}

export type Outcome<Reply> = { charge: Charge } & ({ reply: Reply } | { failure: Error });

/** How an attempt that failed for this reason is recorded. */
export function statusOf(failure: unknown): "timeout" | "error" | "aborted" {
  if (!(failure instanceof Refusal)) return "aborted";
  if (failure.code === "upstream_timeout") return "timeout";
  return failure.code === "upstream_error" ? "error" : "aborted";
}
