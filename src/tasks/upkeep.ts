import type { Ledger } from "../budget/ledger.ts";
import { Refusal } from "../core/refusal.ts";
import { causeOf, type Log } from "../telemetry/log.ts";
import type { Flights } from "./flights.ts";
import type { Holds } from "./holds.ts";
import type { Watchers } from "./watchers.ts";

const PATROL_MS = 200;
const RENEW_MS = 1000;

/** A process silent for this long is taken for dead. If it was not, its settlements correct the charges. */
const LEASE_MS = 5000;

/** The work that no request sets off: the lease, recovery, and noticing what other processes did. */
export class Upkeep {
  readonly #timers: NodeJS.Timeout[] = [];
  #renewal: Promise<void> | undefined;
  /** Whether the store took the latest write. */
  healthy = true;

  constructor(
    private readonly ledger: Ledger,
    private readonly flights: Flights,
    private readonly holds: Holds,
    private readonly watchers: Watchers,
    private readonly log: Log,
  ) {}

  /** Resolves once this process has a lease, without which its holds would look orphaned. */
  async start(): Promise<void> {
    await this.#renew(LEASE_MS);
    this.#timers.push(
      setInterval(() => {
        this.holds.patrolQueues();
        // A store that is down is reported by the renewal.
        this.flights.groundEnded().catch(() => {});
        this.watchers.patrol().catch(() => {});
      }, PATROL_MS),
      setInterval(() => {
        this.#renewal ??= this.#renewOrReport(LEASE_MS);
      }, RENEW_MS),
    );
  }

  /** Gives up the lease, so that anything left unsettled is charged at once. */
  async stop(): Promise<void> {
    for (const timer of this.#timers) clearInterval(timer);
    await this.#renewal;
    await this.#renewOrReport(0);
  }

  async #renew(leaseMs: number): Promise<void> {
    const [, { lost }] = await Promise.all([this.holds.deliverKept(), this.ledger.upkeep(this.holds.owner, leaseMs)]);
    if (lost > 0) this.log.warn({ holds: lost }, "charged holds that nobody settled");
  }

  async #renewOrReport(leaseMs: number): Promise<void> {
    try {
      await this.#renew(leaseMs);
      if (!this.healthy) this.log.info("the store is back");
      this.healthy = true;
    } catch (error) {
      const cause = error instanceof Refusal ? error.message : causeOf(error);
      if (this.healthy) this.log.error({ cause }, "the store is unavailable");
      this.healthy = false;
    }
    this.#renewal = undefined;
  }
}
