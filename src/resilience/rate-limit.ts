import type { Rate } from "../core/limits.ts";
import type { Instant } from "../core/time.ts";

/** A token bucket that holds `rate.count` and refills evenly. */
export interface Bucket {
  used: number;
  at: Instant;
}

/** Takes one token, or says how long until there is one. */
export function takeToken(bucket: Bucket | undefined, rate: Rate, now: Instant): Bucket | { waitMs: number } {
  const refilled = bucket ? (Math.max(0, now - bucket.at) * rate.count) / rate.perMs : 0;
  const used = Math.max(0, Math.min(bucket?.used ?? 0, rate.count) - refilled) + 1;
  if (used <= rate.count) return { used, at: now };
  return { waitMs: Math.ceil(((used - rate.count) * rate.perMs) / rate.count) };
}
