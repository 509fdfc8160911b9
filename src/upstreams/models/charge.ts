import type { Charge } from "../../budget/call.ts";
import { costOf, inputTokens, outputTokens, type Price, type Usage } from "../../budget/price.ts";
import type { Reading } from "./dialect.ts";

/** The charge for some usage. Only `reported` usage stands as it is: the ledger bounds the others by the hold. */
export function chargeFor(
  status: Charge["status"],
  basis: Charge["basis"],
  usage: Usage,
  price: Price | undefined,
  { surcharge = 1, toolCalls, truncated, references }: Reading,
): Charge {
  const { webSearches, fileSearches } = usage;
  const tokens = price ? costOf(price, { ...usage, webSearches: 0, fileSearches: 0 }) : 0;
  const fees = price ? costOf(price, { requests: 1, webSearches, fileSearches }) : 0;
  return {
    status,
    basis: price ? basis : "unpriced",
    cost: Math.round(tokens * surcharge) + fees,
    inputTokens: inputTokens(usage),
    outputTokens: outputTokens(usage),
    toolCallsAsked: toolCalls.size,
    truncated,
    references,
  };
}
