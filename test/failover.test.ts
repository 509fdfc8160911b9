import { describe, expect, test } from "vitest";
import { CLAUDE, collect, GPT, gatewayFor, KEYS, prompt, words } from "./support/gateway.ts";
import {
  chatDelta,
  json,
  messageStart,
  PROVIDER_KEY,
  scriptedProvider,
  simulatedProvider,
  stream,
} from "./support/provider.ts";

/** A primary that answers as `handle` says, and a healthy secondary with a key of its own. */
async function setUp(handle, provider = {}, settings = {}) {
  const [primary, secondary] = [await scriptedProvider(handle), await simulatedProvider()];
  const targets = [{ url: `${primary.url}/v1` }, { url: `${secondary.url}/v1`, key: PROVIDER_KEY, priority: 1 }];
  const providerSettings = { url: undefined, key: "key-of-the-primary", targets, ...provider };
  const gateway = await gatewayFor(primary, { providerSettings, ...settings });
  return { gateway, primary, secondary, task: await gateway.task({ maxEstimatedCostUsd: 1 }) };
}

const created = { type: "response.created", response: { id: "resp_primary" } };
const quota = { type: "error", error: { type: "insufficient_quota", code: "insufficient_quota", message: "No quota" } };
const failing = (status) => (response) => json(response, { error: { message: "no" } }, status);

const respond = (gateway, key) =>
  gateway
    .openai(key, { maxRetries: 0 })
    .responses.create({ model: GPT, input: "Hi", max_output_tokens: 300, stream: true });

describe("S2: a stream that fails", () => {
  test("before its answer is replaced by the fallback's, and both attempts are in the ledger", async () => {
    const { gateway, task, secondary } = await setUp((response) => stream(response, [created, quota]).end());
    const events = await collect(respond(gateway, task.token));
    expect(events.filter(({ type }) => type === "response.created")).toHaveLength(1);
    expect([JSON.stringify(events).includes("resp_primary"), events.at(-1).type]).toEqual([
      false,
      "response.completed",
    ]);
    expect(await task.calls()).toMatchObject([
      { status: "error", cost: 0 },
      { status: "ok", cost: secondary.bill() },
    ]);
  });

  test("after text has gone out gives the error, with no failover", async () => {
    const delta = { type: "response.output_text.delta", delta: "Hel" };
    const { gateway, secondary } = await setUp((response) => stream(response, [created, delta, quota]).end());
    const events = [];
    await expect(collect(respond(gateway), events)).rejects.toThrow("No quota");
    expect([events, secondary.requests]).toEqual([[created, delta], []]);
  });

  test("by the caller's mistake is passed on whole", async () => {
    const mistake = { type: "error", error: { type: "invalid_request_error", message: "Too long" } };
    const { gateway, secondary } = await setUp((response) => stream(response, [created, mistake]).end());
    await expect(collect(respond(gateway))).rejects.toThrow("Too long");
    expect(secondary.requests).toEqual([]);
  });

  test("fails over for chat and for Anthropic too", async () => {
    const overloaded = { type: "error", error: { type: "overloaded_error" } };
    const { gateway } = await setUp((response, { path }) =>
      stream(
        response,
        path.includes("chat") ? [chatDelta("")] : [messageStart({ input_tokens: 9 })[0], overloaded],
      ).end(),
    );
    const chunks = await collect(gateway.openai().chat.completions.create(prompt(GPT, { stream: true })));
    expect(chunks.at(-1).choices[0].finish_reason).toBe("stop");
    expect((await gateway.anthropic().messages.stream(prompt(CLAUDE)).finalMessage()).stop_reason).toBe("end_turn");
  });
});

test("a provider's targets get one attempt each, with their own keys, until the breaker opens", async () => {
  const { gateway, primary, task } = await setUp(failing(500), { breaker: { failureThreshold: 2 } });
  for (let round = 0; round < 4; round++) expect((await gateway.chat(task.token)).status).toBe(200);
  expect(primary.requests.map(({ headers }) => headers.authorization)).toEqual(
    Array(2).fill("Bearer key-of-the-primary"),
  );
  expect((await task.record()).model_calls).toBe(6);

  const shown = await gateway.get("/admin/api/providers/openai", KEYS.admin);
  expect(shown.body.models).toMatchObject([{ name: GPT, breakers: [{ state: "open" }, { state: "closed" }] }]);
  expect(shown.text).not.toContain("key-of");
  await gateway.post("/admin/api/providers/openai/breakers/reset", {}, KEYS.admin);
  await gateway.chat();
  expect(primary.requests).toHaveLength(3);
});

test("a lone provider's error passes through after one attempt, or as many as are configured", async () => {
  const provider = await scriptedProvider(failing(500));
  const gateway = await gatewayFor(provider);
  expect(await gateway.chat()).toMatchObject({ status: 500, code: null, message: "no" });
  await gateway.reload({ providerSettings: { retry: { maxAttempts: 2, baseDelayMs: 1 } } });
  await gateway.chat();
  expect(provider.requests).toHaveLength(3);
});

test.for([
  [undefined, 8],
  [true, 5],
])("a lone provider with breaker: %s gets %s of 8 failing calls", async ([breaker, sent]) => {
  const provider = await scriptedProvider(failing(500));
  const gateway = await gatewayFor(provider, { providerSettings: { breaker } });
  for (let round = 0; round < 8; round++) await gateway.chat();
  expect(provider.requests).toHaveLength(sent);
});

test("a request whose provider-side tools may have acted is not sent twice", async () => {
  const { gateway, secondary } = await setUp(failing(500));
  const tools = [{ type: "mcp", server_label: "shop" }];
  expect((await gateway.post("/v1/responses", { model: GPT, input: "Order it", tools })).status).toBe(500);
  expect(secondary.requests).toEqual([]);
});

test("counting tokens fails over, and a cancelled task's prompt is never sent to be counted", async () => {
  const { gateway, primary, task } = await setUp(failing(503), {}, { limits: { size: { maxInputTokens: 2000 } } });
  const counted = await gateway.post("/v1/messages/count_tokens", { model: CLAUDE, messages: words(10) });
  expect(counted.body.input_tokens).toBeGreaterThan(10);
  await gateway.post(`${task.path}/cancel`);
  expect((await gateway.message(task.token, { messages: words(1000) })).code).toBe("user_cancelled");
  expect(primary.requests).toHaveLength(1);
});
