import type { Ledger } from "../budget/ledger.ts";
import { rateLimited } from "../core/refusal.ts";
import { forTools } from "./chain.ts";

/** A tool's own rate limit. It shields the backend, so all callers share it. */
export const rateLimit = (ledger: Ledger) =>
  forTools(async (call, next) => {
    const { name, settings } = call.operation.tool;
    const waitMs = settings.rateLimit ? await ledger.throttle(`tool:${name}`, settings.rateLimit) : 0;
    if (waitMs > 0) throw rateLimited(`Tool ${name} is over its rateLimit.`, waitMs);
    return next(call);
  });
