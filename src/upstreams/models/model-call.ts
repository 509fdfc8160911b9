import type { Quote } from "../../budget/admit.ts";
import { type Call, type Charge, UNSENT } from "../../budget/call.ts";
import type { Ledger } from "../../budget/ledger.ts";
import { inputTokens, outputTokens, type Price } from "../../budget/price.ts";
import { parseObject } from "../../core/json.ts";
import type { SizeLimits } from "../../core/limits.ts";
import { Refusal, tooLarge } from "../../core/refusal.ts";
import { notSentIn } from "../dialler.ts";
import { type Operation, type Outcome, statusOf } from "../operation.ts";
import { chargeFor } from "./charge.ts";
import { type Demand, type Dialect, newReading, type Reading } from "./dialect.ts";
import type { ModelFacts } from "./price-book.ts";
import { type ModelRequest, Prompt } from "./prompt.ts";
import type { Provider, ProviderResponse, WholeResponse } from "./provider.ts";
import { hiddenIn, type OutputRange, outputRange, quoteCall, UNBOUNDED } from "./quote.ts";
import { Relay, type Sink } from "./relay.ts";

/** A whole response, or what remains of a stream. */
export type ModelReply = WholeResponse | { rest: string };

export interface Surroundings {
  provider: Provider;
  size: SizeLimits;
  ledger: Pick<Ledger, "references">;
  sink: Sink;
}

/** A proxy gave up on the provider, which says nothing about what the provider did. */
const NO_ANSWER = new Set([504, 520, 524]);

const UNKNOWN_WINDOW = 1_000_000;

const REFUSED: Charge = { status: "error", basis: "reported", cost: 0 };

/** One request to a model: quoted before it is sent, and metered as it returns. */
export class ModelCall implements Operation<ModelReply> {
  readonly kind = "model";
  readonly name: string;
  readonly #demand: Demand;
  readonly #facts: ModelFacts;
  readonly #price: Price | undefined;
  readonly #prompt: Prompt;
  readonly #range: OutputRange | undefined;

  constructor(
    private readonly dialect: Dialect,
    private readonly request: ModelRequest,
    private readonly around: Surroundings,
  ) {
    const demand = dialect.demand(request.body.fields, request.model);
    const facts = around.provider.prices.facts(request.model, demand.tier);
    this.name = request.model;
    this.#demand = demand;
    this.#facts = facts;
    this.#price = this.#unpricedKind() ? undefined : facts.price;
    this.#prompt = new Prompt(request, demand, around.provider);
    this.#range = demand.output && outputRange(demand.output, facts, around.size.maxOutputTokens);
  }

  async measure(account: string, signal: AbortSignal): Promise<void> {
    const { size, ledger } = this.around;
    const { references, output } = this.#demand;
    if (output && size.maxOutputTokens !== undefined && size.maxOutputTokens < output.minimum) {
      const fix = "Turn extended thinking off, or raise limits.size.maxOutputTokens.";
      throw tooLarge("The request needs at least", output.minimum, "output tokens", size.maxOutputTokens, fix);
    }
    if (references.length > 0) this.#prompt.resolve(await ledger.references(references), account);
    await this.#prompt.checkSize(size.maxInputTokens, signal);
  }

  quote(): Quote {
    if (!this.#price) return { fixed: Infinity, doubt: UNBOUNDED };
    return quoteCall(this.#demand, this.#prompt, {
      price: this.#price,
      contextWindow: this.#facts.contextWindow,
      allowanceUsd: this.around.provider.settings.allowanceUsd,
      range: this.#range,
    });
  }

  recount(signal: AbortSignal): Promise<void> {
    return this.#prompt.count(signal);
  }

  unbounded(): Refusal {
    if (!this.#price) {
      const entry = this.#demand.tier ? `${this.name}:${this.#demand.tier}` : this.name;
      const missing = this.#facts.price ? `${this.#unpricedKind()} price` : "price";
      return new Refusal(
        "unknown_price",
        `Taskgate has no ${missing} for ${entry}, so it cannot hold the call to a money limit. ` +
          `Add "${entry}" under prices in taskgate.yaml.`,
      );
    }
    return (
      this.#prompt.countFailure ??
      new Refusal(
        "unbounded_cost",
        `This request uses ${hiddenIn(this.#prompt)?.what}, so its cost has no bound that fits the budget. Leave that ` +
          `out, or set providers.${this.around.provider.settings.name}.allowanceUsd to what should be held for it.`,
      )
    );
  }

  async send(hold: Call, signal: AbortSignal): Promise<Outcome<ModelReply>> {
    const { provider, sink } = this.around;
    const { stream } = this.dialect;
    const reading = { ...newReading(), tier: this.#demand.tier, surcharge: this.#demand.surcharge };
    const watchdog = provider.watchdog(signal);
    let response: ProviderResponse | undefined;
    let relay: Relay | undefined;
    try {
      response = await this.#post(hold, watchdog.signal);
      if (!stream || response.status !== 200 || !String(response.headers["content-type"]).includes("event-stream")) {
        const reply = await provider.readWhole(response);
        if (reply.status >= 400) return { reply, charge: this.#errorCharge(reply.status, "error", reading) };
        this.dialect.readReply(parseObject(reply.body.toString()), reading);
        return { reply, charge: await this.#charge(reading.failed ? "error" : "ok", reading, false) };
      }
      sink.open(response.status, response.headers);
      relay = new Relay(sink, (data) => stream.readEvent(data, reading, this.request.body.fields));
      const rest = await relay.run(response.body, watchdog);
      if (rest === undefined) throw provider.fault("closed the stream before its final event. Try again");
      return { reply: { rest }, charge: await this.#charge(reading.failed ? "error" : "ok", reading, reading.failed) };
    } catch (error) {
      const failure = provider.failure(error, watchdog.signal);
      if (notSentIn(error)) return { failure, charge: UNSENT };
      const status = statusOf(failure);
      if (!relay) return { failure, charge: this.#errorCharge(response?.status ?? 200, status, reading) };
      return { failure, charge: await this.#charge(status, reading, !relay.stalled) };
    } finally {
      watchdog.stop();
    }
  }

  async #post(hold: Call, signal: AbortSignal): Promise<ProviderResponse> {
    const { provider, size } = this.around;
    const { body, headers, query } = this.request;
    const natural = this.#demand.output && (this.#demand.output.cap ?? this.#facts.maxOutputTokens ?? Infinity);
    const bySize = (size.maxOutputTokens ?? Infinity) < (natural ?? 0) ? size.maxOutputTokens : undefined;
    const cap = await this.#withinWindow(hold.outputCap ?? bySize);
    const changes = this.dialect.changes(body.fields, cap, { headers, chatCapField: provider.settings.chatCapField });
    const response = await provider.send({ path: this.dialect.path, query, headers, body: body.with(changes) }, signal);
    if (cap !== undefined) response.headers["x-taskgate-clamped"] = String(cap);
    return response;
  }

  /** A cap that the gateway adds must leave room for the input, or the provider would reject a good request. */
  async #withinWindow(cap: number | undefined): Promise<number | undefined> {
    const room = () => (this.#facts.contextWindow ?? Infinity) - this.#prompt.bound;
    if (cap === undefined || this.#demand.output?.cap !== undefined || cap <= room()) return cap;
    await this.#prompt.count();
    return Math.min(cap, Math.max(room(), this.#range?.least ?? 0));
  }

  #errorCharge(httpStatus: number, status: Charge["status"], reading: Reading): Charge {
    const refused = httpStatus >= 300 && !NO_ANSWER.has(httpStatus);
    return refused ? REFUSED : chargeFor(status, "unreconciled", {}, this.#price, reading);
  }

  /** `seenAll` says that the stream was cut short, and that everything sent up to then was read. */
  async #charge(status: Charge["status"], reading: Reading, seenAll: boolean): Promise<Charge> {
    const { prices } = this.around.provider;
    // The provider says which tier it really served. One without a price of its own is billed as quoted.
    const price = this.#price && (prices.facts(this.name, reading.tier).price ?? this.#price);
    const { usage, outputSeen } = reading;
    this.#remember(reading);
    if (usage && reading.final) {
      const incomplete = reading.unreportedFees || this.#demand.hidden?.unreported;
      return chargeFor(status, incomplete ? "unreconciled" : "reported", usage, price, reading);
    }
    if (reading.failed && !usage && !reading.begun && outputSeen === 0) return REFUSED;
    const { output, inputKinds } = this.#demand;
    const unseen = reading.unseenWork || this.#facts.reasoning || output?.reasoning || hiddenIn(this.#prompt);
    if (!seenAll || unseen) return chargeFor(status, "unreconciled", usage ?? {}, price, reading);

    if (!usage) await this.#prompt.count();
    const dearest = inputKinds.reduce((a, b) => (price && price.rates[b] > price.rates[a] ? b : a));
    const input = usage ?? { [dearest]: this.#prompt.bound };
    return chargeFor(
      status,
      "estimated",
      { ...input, output: Math.max(usage?.output ?? 0, outputSeen) },
      price,
      reading,
    );
  }

  /** A stored reply is recorded even without its usage, so that no other account can continue it. */
  #remember(reading: Reading): void {
    const { id, usage, final, references } = reading;
    if (!id || !this.#demand.stored || references.length > 0) return;
    const input = hiddenIn(this.#prompt) ? (this.#facts.contextWindow ?? UNKNOWN_WINDOW) : this.#prompt.bound;
    const tokens = usage && final ? inputTokens(usage) + outputTokens(usage) : input + (this.#range?.most ?? 0);
    references.push({ id, group: id, tokens, bequest: this.#prompt.bequest });
  }

  #unpricedKind(): string | undefined {
    const { inputKinds, output } = this.#demand;
    return [...inputKinds, ...(output?.kinds ?? [])].find((kind) => this.#facts.unpriced.includes(kind));
  }
}
