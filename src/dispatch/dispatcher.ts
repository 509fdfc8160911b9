import type { Flights } from "../tasks/flights.ts";
import type { Holds } from "../tasks/holds.ts";
import type { Tasks } from "../tasks/tasks.ts";
import type { Operation, Outcome } from "../upstreams/operation.ts";
import { authorise } from "./authorise.ts";
import { type Attempt, type AttemptStep, type CallContext, type CallStep, chain, type Entry } from "./chain.ts";
import { nameTask, taskOf } from "./name-task.ts";
import { rateLimit } from "./rate-limit.ts";
import { reserve } from "./reserve.ts";
import { size } from "./size.ts";

/** The one path that every model call and tool call takes. */
export class Dispatcher {
  readonly #perCall: CallStep[];
  readonly #perAttempt: AttemptStep[];

  constructor(
    private readonly tasks: Tasks,
    flights: Flights,
    holds: Holds,
  ) {
    this.#perCall = [rateLimit(tasks), size, nameTask(tasks)];
    this.#perAttempt = [reserve(flights, holds)];
  }

  /** `prepare` runs only for a caller that may make calls. Rejects with the refusal or failure. */
  async call<Reply>(entry: Entry, prepare: () => Operation<Reply> | Promise<Operation<Reply>>): Promise<Reply> {
    const account = authorise(entry);
    const attempt = chain<Attempt<Reply>, Outcome<Reply>>(this.#perAttempt, send);
    const call = chain<CallContext<Reply>, Reply>(this.#perCall, async (context) => {
      const outcome = await attempt(context);
      if ("failure" in outcome) throw outcome.failure;
      return outcome.reply;
    });
    return call({ ...entry, account, operation: await prepare() });
  }

  /** Admits a request that reaches a provider but is neither billed nor counted. */
  async admitFree(entry: Entry): Promise<void> {
    const account = authorise(entry);
    await this.tasks.enter(account, "calls");
    const task = await taskOf(this.tasks, entry, account);
    if (task) await this.tasks.requireOpen(task);
  }
}

function send<Reply>({ operation, hold, signal }: Attempt<Reply>): Promise<Outcome<Reply>> {
  if (!hold) throw new Error("Nothing is sent without a hold");
  return operation.send(hold, signal);
}
