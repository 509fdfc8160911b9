import { calcPrice, findProvider } from "@pydantic/genai-prices";
import { expect, test } from "vitest";
import { costOf } from "../../budget/price.ts";
import { PriceBook } from "./price-book.ts";

const bookFor = (api, prices = {}, url = "http://127.0.0.1/v1") =>
  new PriceBook({ api, url }, new Map(Object.entries(prices)));

test.for(["openai", "anthropic"])("every %s model costs what the price table's own arithmetic says", (api) => {
  const book = bookFor(api);
  const priced = findProvider({ providerId: api }).models.filter(({ id }) => book.facts(id).price);
  expect(priced.length).toBeGreaterThan(15);

  for (const { id } of priced) {
    for (const input of [1000, 97_000, 97_001, 197_000, 197_001, 269_001]) {
      const output = book.facts(id).unpriced.includes("output") ? 0 : 500;
      const usage = {
        input_tokens: input + 3000,
        cache_read_tokens: 2000,
        cache_write_tokens: 1000,
        output_tokens: output,
      };
      const cost = costOf(book.facts(id).price, { input, cacheRead: 2000, cacheWrite: 1000, output });
      expect(cost / 1e9, `${id} at ${input}`).toBeCloseTo(calcPrice(usage, id, { providerId: api }).total_price, 8);
    }
  }
});

test("a fee per request is part of the price", () => {
  const { price } = bookFor("openai", {}, "https://api.perplexity.ai").facts("sonar");
  expect(costOf(price, { requests: 1 })).toBe(12_000_000);
});

test("a configured price replaces the table's, and keeps the model's known limits", () => {
  const book = bookFor("openai", { "gpt-4o": { input: 1, output: 2 } });
  expect(book.facts("gpt-4o")).toMatchObject({ price: { rates: { input: 1, cacheRead: 1 } }, maxOutputTokens: 16_384 });
  expect(book.facts("gpt-4o", "priority").price).toBeUndefined();
});

test("a configured long-context price applies to the whole request", () => {
  const { price } = bookFor("anthropic", {
    own: { input: 3, output: 15, longContext: { above: 200_000, input: 6, output: 22.5 } },
  }).facts("own");
  expect([200_000, 200_001].map((input) => costOf(price, { input, output: 1000 }))).toEqual([
    615_000_000, 1_222_506_000,
  ]);
});
