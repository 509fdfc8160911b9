import type { Clock, Instant } from "../core/time.ts";

export interface BreakerSettings {
  enabled: boolean;
  /** Failures in a row that open it. */
  failureThreshold: number;
  resetTimeoutMs: number;
}

export const DEFAULT_BREAKER: BreakerSettings = { enabled: true, failureThreshold: 5, resetTimeoutMs: 30_000 };

export type BreakerState = "closed" | "open" | "half_open";

/** Leave to send one attempt. */
export interface Permit {
  /** A reply has begun. That is all that a probe has to show, and a stream may run for minutes. */
  answered(): void;
  /** Must be called once. `unknown` hands a probe back for the next call to take. */
  report(health: "good" | "bad" | "unknown"): void;
}

/** Fails fast while an upstream is down; one probe at a time tests its recovery. */
export class Breaker {
  #failures = 0;
  #openUntil: Instant | undefined;
  #probing = false;
  /** Counts changes of state. An attempt from an earlier one says nothing about the present. */
  #epoch = 0;

  constructor(
    private readonly now: Clock,
    private readonly onChange: (state: "open" | "closed") => void = () => {},
  ) {}

  get state(): BreakerState {
    if (this.#openUntil === undefined) return "closed";
    return this.waitMs > 0 ? "open" : "half_open";
  }

  get failures(): number {
    return this.#failures;
  }

  /** Until it takes a probe. */
  get waitMs(): number {
    return this.#openUntil === undefined ? 0 : Math.max(0, this.#openUntil - this.now());
  }

  /** Whether `acquire` would give a permit. Asking takes no probe. */
  get admits(): boolean {
    return this.waitMs === 0 && !this.#probing;
  }

  acquire({ failureThreshold, resetTimeoutMs }: BreakerSettings): Permit | undefined {
    if (!this.admits) return undefined;
    this.#probing = this.#openUntil !== undefined;
    let epoch = this.#epoch;
    const answered = () => {
      if (epoch !== this.#epoch || !this.#probing) return;
      this.reset();
      epoch = this.#epoch;
    };
    return {
      answered,
      report: (health) => {
        if (health === "good") answered();
        if (epoch !== this.#epoch) return;
        if (health === "unknown") this.#probing = false;
        else if (health === "good") this.#failures = 0;
        else if (++this.#failures >= failureThreshold || this.#probing) this.#turn(this.now() + resetTimeoutMs);
      },
    };
  }

  reset(): void {
    this.#failures = 0;
    this.#turn(undefined);
  }

  #turn(openUntil: Instant | undefined): void {
    const changed = (openUntil === undefined) !== (this.#openUntil === undefined);
    this.#openUntil = openUntil;
    this.#probing = false;
    this.#epoch++;
    if (changed) this.onChange(openUntil === undefined ? "closed" : "open");
  }
}
