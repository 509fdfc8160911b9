import type { TokenKind, Usage } from "../../budget/price.ts";
import { asCount, asObject, asText, isCount, type JsonObject } from "../../core/json.ts";
import type { Refusal } from "../../core/refusal.ts";

/** OpenAI decides for itself what to write to its cache. */
export const INPUT_KINDS: TokenKind[] = ["input", "cacheWrite"];

/** Framing, and the preamble to tool definitions. */
export const OVERHEAD = 32;

/** Here cached and audio tokens are parts of the input count, not additions to it. */
export function usageOf(input: unknown, inputDetails: unknown, output: unknown, outputDetails?: unknown) {
  if (!isCount(input) || !isCount(output) || input + output === 0) return undefined;
  const details = asObject(inputDetails);
  const audioInput = Math.min(asCount(details.audio_tokens), input);
  const cacheRead = Math.min(asCount(details.cached_tokens), input - audioInput);
  const cacheWrite = Math.min(asCount(details.cache_write_tokens), input - audioInput - cacheRead);
  const audioOutput = Math.min(asCount(asObject(outputDetails).audio_tokens), output);
  const plain = input - audioInput - cacheRead - cacheWrite;
  return { input: plain, cacheRead, cacheWrite, audioInput, output: output - audioOutput, audioOutput } satisfies Usage;
}

/** The tier that a request is quoted at. A cheaper one may not be granted, so it is quoted as the default. */
export const tierAsked = ({ service_tier: tier }: JsonObject): string | undefined =>
  ["", "auto", "default", "flex", "scale"].includes(asText(tier)) ? undefined : asText(tier).slice(0, 32);

export function tierServed({ service_tier: tier }: JsonObject, otherwise: string | undefined): string | undefined {
  if (typeof tier !== "string") return otherwise;
  return tier === "default" ? undefined : tier;
}

export const asksToReason = (effort: unknown): boolean => typeof effort === "string" && effort !== "none";

export const openAiError = ({ message, code }: Refusal) => ({ error: { message, type: code, param: null, code } });
