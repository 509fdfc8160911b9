import type { Reference } from "../../budget/call.ts";
import type { TokenKind, Usage } from "../../budget/price.ts";
import { isCount, type JsonObject } from "../../core/json.ts";
import { Refusal } from "../../core/refusal.ts";
import type { Media } from "./media.ts";

export type Api = "openai" | "anthropic";

export type RequestHeaders = Record<string, string>;

/** One endpoint of one provider API: what its requests ask for, and what its replies used. */
export interface Dialect {
  api: Api;
  /** Below the API's `/v1`. */
  path: string;
  demand(body: JsonObject, model: string): Demand;
  /** The top-level fields to set so that usage is reported and, given a cap, output stays within it. */
  changes(body: JsonObject, cap: number | undefined, context: CapContext): JsonObject;
  readReply(reply: JsonObject, reading: Reading): void;
  stream?: {
    /** `last` ends the reply; `hide` is an event that only the gateway asked for. */
    readEvent(data: string, reading: Reading, body: JsonObject): "pass" | "hide" | "last";
    /** An event that makes the official SDKs throw. */
    errorEvent(failure: Refusal): string;
  };
}

export interface CapContext {
  headers: RequestHeaders;
  chatCapField: "max_completion_tokens" | "max_tokens";
}

/** What a request could cost, in the provider's units. */
export interface Demand {
  media: Media;
  /** Tokens that the provider adds to the prompt. */
  overhead: number;
  /** The rates at which its input might be billed. */
  inputKinds: TokenKind[];
  /** Absent if it generates nothing. */
  output?: {
    cap: number | undefined;
    /** The provider rejects a cap below this. */
    minimum: number;
    choices: number;
    kinds: TokenKind[];
    reasoning: boolean;
  };
  /** Ids of stored output that is part of the prompt. */
  references: string[];
  /** The reply can be continued by its id. */
  stored?: boolean;
  /** This request's tools and cache settings then stay in force. */
  thread?: boolean;
  hidden?: Hidden;
  /** A service tier or speed with prices of its own. */
  tier?: string;
  /** A factor on every token's price. */
  surcharge?: number;
}

/** Cost that the body does not show. */
export interface Hidden {
  what: string;
  /** How often the model may read a full context window. Infinite if nothing limits it. */
  rounds: number;
  searches?: number;
  /** Usage will not show it either. */
  unreported?: boolean;
}

/** What a reply has shown so far. */
export interface Reading {
  id?: string;
  usage?: Usage;
  /** Whether `usage` is the provider's final word. */
  final: boolean;
  tier?: string;
  surcharge?: number;
  /** The model has started on its answer, so the call is billed whatever follows. */
  begun: boolean;
  /** An estimate of the output tokens that have streamed by. */
  outputSeen: number;
  /** The model did billable work that a stream does not show. */
  unseenWork: boolean;
  /** Something was billed that usage does not report. */
  unreportedFees: boolean;
  /** The provider sent an error event. */
  failed: boolean;
  truncated: boolean;
  toolCalls: Set<unknown>;
  references: Reference[];
}

export const newReading = (): Reading => ({
  final: false,
  begun: false,
  outputSeen: 0,
  unseenWork: false,
  unreportedFees: false,
  failed: false,
  truncated: false,
  toolCalls: new Set(),
  references: [],
});

/** Errs high, since a provider writes on for a moment after the connection closes. */
export const tokensIn = (delta: unknown): number =>
  typeof delta === "string" ? Math.ceil(Buffer.byteLength(delta) / 2) : 0;

/** A field that the hold depends on. Providers coerce `"9000"`, so it cannot be ignored as malformed. */
export function countField(body: JsonObject, field: string, least = 0): number | undefined {
  const value = body[field] ?? undefined;
  if (value === undefined || (isCount(value) && value >= least)) return value;
  throw new Refusal("invalid_request", `${field} must be a whole number, at least ${least}.`);
}

export const sseEvent = (data: string, name?: string): string =>
  `${name ? `event: ${name}\n` : ""}data: ${data.replaceAll("\n", "\ndata: ")}\n\n`;
