import { pipeline, type Readable } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { matchesGlob } from "../../core/glob.ts";
import { Refusal } from "../../core/refusal.ts";
import { formatDuration } from "../../core/time.ts";
import { Watchdog } from "../../resilience/watchdog.ts";
import { causeOf } from "../../telemetry/log.ts";
import { type Dialler, notSentIn } from "../dialler.ts";
import type { Api, CapContext, RequestHeaders } from "./dialect.ts";
import { PriceBook, type PriceSettings } from "./price-book.ts";

export interface ProviderSettings extends Pick<CapContext, "chatCapField"> {
  name: string;
  api: Api;
  url: string;
  key?: string;
  headers: RequestHeaders;
  models: string[];
  timeoutMs: number;
  allowanceUsd?: number;
  /** Its URL came from the user's own environment, so it may be in any network. */
  trusted?: boolean;
}

export interface ProviderRequest {
  path: string;
  /** With its `?`, or empty. */
  query: string;
  headers: RequestHeaders;
  body?: string;
}

export type ReplyHeaders = Record<string, string | string[] | undefined>;

export interface ProviderResponse {
  status: number;
  headers: ReplyHeaders;
  body: Readable;
}

export interface WholeResponse extends Omit<ProviderResponse, "body"> {
  body: Buffer;
}

/** Above the largest batch of embeddings that a provider returns. */
export const MAX_REPLY_BYTES = 256 * 1024 * 1024;

/** Headers about this hop, or that only the gateway may set. */
const NOT_FORWARDED =
  /^(connection|keep-alive|transfer-encoding|trailer|upgrade|content-(length|encoding)|set-cookie|alt-svc|vary|strict-transport-security|access-control-.*|x-taskgate-.*)$/;

/** One configured model provider, and the HTTP between it and the gateway. */
export class Provider {
  readonly prices: PriceBook;
  readonly #url: URL;
  readonly #headers: RequestHeaders;

  constructor(
    readonly settings: ProviderSettings,
    prices: ReadonlyMap<string, PriceSettings>,
    private readonly dialler: Dialler,
  ) {
    const { api, key, url, headers } = settings;
    this.prices = new PriceBook(settings, prices);
    this.#url = new URL(url);
    const base = this.#url.pathname.replace(/\/+$/, "");
    // Anthropic's SDK adds the /v1 itself and Vercel's does not, so users write the URL both ways.
    this.#url.pathname = api === "anthropic" && !base.endsWith("/v1") ? `${base}/v1/` : `${base}/`;
    const credential: RequestHeaders = {};
    if (key && api === "openai") credential.authorization = `Bearer ${key}`;
    if (key && api === "anthropic") credential["x-api-key"] = key;
    this.#headers = { "content-type": "application/json", "accept-encoding": "identity", ...credential, ...headers };
  }

  serves(model: string): boolean {
    return this.settings.models.some((pattern) => matchesGlob(pattern, model));
  }

  /** Fires when the provider has been silent for its timeout. */
  watchdog(signal: AbortSignal, timeoutMs = this.settings.timeoutMs): Watchdog {
    const { name } = this.settings;
    return new Watchdog(signal, timeoutMs, () => {
      const message = `The call to provider ${name} made no progress for ${formatDuration(timeoutMs)}.`;
      return new Refusal("upstream_timeout", `${message} Try again, or raise providers.${name}.timeoutMs.`);
    });
  }

  async send({ path, query, headers, body }: ProviderRequest, signal: AbortSignal): Promise<ProviderResponse> {
    const { origin, pathname, search } = this.#url;
    const response = await this.dialler.dispatcher.request({
      origin,
      path: pathname + path + (search && query ? `${search}&${query.slice(1)}` : search || query),
      method: body === undefined ? "GET" : "POST",
      headers: { ...headers, ...this.#headers },
      body,
      signal,
    });
    // Some upstreams compress although asked not to, and usage must be read either way.
    const encoding = response.headers["content-encoding"] ?? "identity";
    const decoder = encoding === "identity" ? undefined : encoding === "br" ? createBrotliDecompress() : createUnzip();
    return {
      status: response.statusCode,
      headers: Object.fromEntries(Object.entries(response.headers).filter(([name]) => !NOT_FORWARDED.test(name))),
      body: decoder ? pipeline(response.body, decoder, () => {}) : response.body,
    };
  }

  async readWhole({ status, headers, body }: ProviderResponse): Promise<WholeResponse> {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of body) {
      size += chunk.length;
      if (size > MAX_REPLY_BYTES) throw this.fault(`sent a reply of over ${MAX_REPLY_BYTES} bytes. Ask for less`);
      chunks.push(chunk);
    }
    // Passed on, a redirect would lead the client and its credential away from the gateway.
    if (status >= 300 && status < 400) throw this.fault(`redirected the call (${status}). Correct its url`);
    return { status, headers, body: Buffer.concat(chunks) };
  }

  /** A request that costs nothing, such as counting tokens. */
  async ask(request: ProviderRequest, signal: AbortSignal, timeoutMs?: number): Promise<WholeResponse> {
    const watchdog = this.watchdog(signal, timeoutMs);
    try {
      return await this.readWhole(await this.send(request, watchdog.signal));
    } catch (error) {
      throw this.failure(error, watchdog.signal);
    } finally {
      watchdog.stop();
    }
  }

  /** What to tell the caller about an error from `send` or from reading its body. */
  failure(error: unknown, signal: AbortSignal): Error {
    if (signal.aborted) return signal.reason;
    if (error instanceof Refusal) return error;
    const notSent = notSentIn(error);
    if (notSent) return this.fault(`could not be reached (${notSent.message}). Check its url`);
    return this.fault(`broke off its reply (${causeOf(error)}). Try again`);
  }

  fault(what: string): Refusal {
    return new Refusal("upstream_error", `Provider ${this.settings.name} ${what}.`);
  }
}
