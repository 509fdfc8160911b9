import { describe, expect, test } from "vitest";
import { CLAUDE, GPT, gatewayFor, KEYS, prompt } from "./support/gateway.ts";
import { httpServer } from "./support/mcp.ts";
import { closedGate, json, scriptedProvider, simulatedProvider } from "./support/provider.ts";

const tools = [{ type: "function", function: { name: "search" } }];

const asking = (count) => ({
  model: ({ toolResults }) => ({
    outputTokens: 100,
    toolCalls: Array.from({ length: count }, (_, at) => ({ name: "search", input: { at: toolResults + at } })),
  }),
});

const isLast = ({ headers }) => headers.get("x-taskgate-wrap-up") === "true";

async function setUp(limits, settings = {}, provider = undefined) {
  provider ??= await simulatedProvider(asking(3));
  const gateway = await gatewayFor(provider, settings);
  const task = await gateway.task(limits);
  return { provider, gateway, task, round: (fields = {}) => gateway.chat(task.token, { tools, ...fields }) };
}

test("the last call keeps every byte of its request, and gains a message and a tool_choice", async () => {
  const { provider, gateway, task } = await setUp({ maxModelCalls: 1 });
  const kept = `"tools": ${JSON.stringify(tools)},"max_tokens":300,"model":"${GPT}","messages":[ {"role":"user","content":"Hi","n":1.0}`;
  await gateway.post("/v1/chat/completions", `{${kept} ]}`, task.token);
  const { raw, body } = provider.requests[0];
  expect(raw.startsWith(`{${kept},`)).toBe(true);
  expect([body.tool_choice, body.messages[1].content]).toEqual([
    "none",
    expect.stringMatching(/found.*still open.*allowance ran out/),
  ]);
});

test("a Responses input that is plain text gets the instruction too", async () => {
  const { provider, gateway, task } = await setUp({ maxModelCalls: 1 });
  await gateway.post(
    "/v1/responses",
    { model: GPT, input: "Hi", tools: [{ type: "function", name: "a" }] },
    task.token,
  );
  expect(provider.requests[0].body).toMatchObject({
    tool_choice: "none",
    input: [{ content: "Hi" }, { role: "user" }],
  });
});

test.for([
  [{ tools: undefined }, {}],
  [{ tool_choice: "required" }, {}],
  [{ tool_choice: tools[0] }, {}],
  [{}, { limits: { types: { default: { wrapUp: false } } } }],
])("a request with %j under %j is left alone", async ([fields, settings]) => {
  const { provider, round, task } = await setUp({ maxModelCalls: 1 }, settings);
  expect(isLast(await round(fields))).toBe(false);
  expect(provider.requests[0].raw).toBe(JSON.stringify(prompt(GPT, { tools, ...fields })));
  expect((await task.record()).status).toBe("running");
});

describe("after a stop for tool calls", () => {
  async function stopped(limits = {}, provider = undefined) {
    const context = await setUp(
      { maxToolCalls: 0, ...limits },
      { servers: { kit: { mcp: (await httpServer()).url } } },
      provider,
    );
    expect((await context.gateway.post("/v1/tools/kit__echo", {}, context.task.token)).code).toBe("budget_exhausted");
    expect((await context.task.record()).status).toBe("ended");
    return context;
  }

  test("one call with tools is admitted, and no other", async () => {
    const { round, gateway, task } = await stopped();
    expect((await gateway.chat(task.token)).code).toBe("budget_exhausted");
    const answers = await Promise.all([round(), round(), round()]);
    expect(answers.map((answer) => answer.code ?? isLast(answer)).sort()).toEqual([
      "budget_exhausted",
      "budget_exhausted",
      true,
    ]);
  });

  test.for([{ maxModelCalls: 0 }, { maxEstimatedCostUsd: 0.0001 }])("none is that does not fit %j", async (limits) => {
    expect((await (await stopped(limits)).round()).code).toBe("budget_exhausted");
  });

  test("one that the provider refuses may be tried again", async () => {
    const provider = await scriptedProvider((response) =>
      json(response, {}, provider.requests.length === 1 ? 529 : 200),
    );
    const { round } = await stopped({}, provider);
    expect([(await round()).status, (await round()).status, (await round()).status]).toEqual([529, 200, 402]);
  });

  test("a cancel aborts it", async () => {
    const { round, gateway, task, provider } = await stopped({}, await simulatedProvider({}, closedGate()));
    const last = round();
    await expect.poll(() => provider.requests.length).toBe(1);
    await gateway.post(`${task.path}/cancel`);
    expect((await last).status).toBe(402);
  });
});

test("a reply that asks for more tools than are left is still followed by an answer", async () => {
  const { round, task } = await setUp({ maxToolCalls: 2 });
  expect([isLast(await round()), isLast(await round())]).toEqual([false, true]);
  expect(await task.record()).toMatchObject({ tool_calls: 3, stop_detail: { limit: "maxToolCalls" } });
});

test("a task with time for no further round answers before its deadline", async () => {
  const clock = { now: Date.now() };
  const provider = await scriptedProvider((response) => {
    clock.now += 10_000;
    json(response, { usage: { prompt_tokens: 1, completion_tokens: 1 } });
  });
  const gateway = await gatewayFor(provider, {}, { clock: () => clock.now });
  const task = await gateway.task({ maxDurationMs: 90_000 });
  const messages = [{ role: "user", content: "Go." }];
  while (!isLast(await gateway.chat(task.token, { tools, messages })) && messages.length < 20) {
    clock.now += 5000;
    messages.push({ role: "assistant" }, { role: "tool", tool_call_id: `c${messages.length}` });
  }
  expect(await task.record()).toMatchObject({
    model_calls: 5,
    elapsed_time: 70_000,
    stop_detail: { limit: "maxDurationMs" },
  });
});

test("a child that meets its parent's limit answers, and ends neither", async () => {
  const { gateway, task } = await setUp({ maxModelCalls: 1 });
  const child = await gateway.task({}, {}, task.token);
  expect(isLast(await gateway.chat(child.token, { tools }))).toBe(true);
  expect([await task.record(), await child.record()]).toMatchObject(
    Array(2).fill({ status: "running", result: { partial: true } }),
  );
});

describe.for([false, true])("with thinking, streamed: %s", (streamed) => {
  async function conversation(model, limits, settings) {
    const { provider, gateway, task } = await setUp(limits, settings, await simulatedProvider(model));
    const client = gateway.anthropic(task.token, { maxRetries: 0 });
    const request = {
      ...prompt(CLAUDE),
      max_tokens: 4096,
      system: "Be brief.",
      thinking: { type: "adaptive" },
      tools: [{ name: "search" }],
    };
    async function turn() {
      const { content } = await (streamed
        ? client.messages.stream(request).finalMessage()
        : client.messages.create(request));
      const results = content
        .filter(({ type }) => type === "tool_use")
        .map(({ id }) => ({ type: "tool_result", tool_use_id: id }));
      request.messages.push({ role: "assistant", content: content.map(({ parsed_output, ...block }) => block) });
      request.messages.push({ role: "user", content: results.length > 0 ? results : "Go on." });
      return content.map(({ type }) => type).join();
    }
    return { provider, gateway, task, request, turn };
  }

  test("the simulated provider rejects a block whose history has changed", async () => {
    const { request, turn } = await conversation(asking(1), {});
    await turn();
    request.messages[0].content = "Something else";
    await expect(turn()).rejects.toThrow("bound to a different conversation");
  });

  test("a conversation stays valid after a wrap-up and a Continue", async () => {
    const { gateway, task, turn } = await conversation(asking(1), { maxModelCalls: 2 });
    expect([await turn(), await turn()]).toEqual(["thinking,text,tool_use", "text"]);
    await gateway.post(`${task.path}/continue`, { limits: { maxModelCalls: 5 } }, KEYS.acme);
    expect([await turn(), await turn()]).toEqual(Array(2).fill("thinking,text,tool_use"));
  });

  test("and after a warning", async () => {
    const model = ({ toolResults }) => ({
      outputTokens: 100,
      toolCalls: [{ name: "search", input: { at: Math.max(toolResults, 1) } }],
    });
    const { turn } = await conversation({ model }, {}, { repeats: { waitMs: "1min" } });
    const usual = "thinking,text,tool_use";
    expect([await turn(), await turn(), await turn(), await turn(), await turn()]).toEqual([
      usual,
      usual,
      "text,tool_use",
      usual,
      usual,
    ]);
  });
});

test("after a tool that costs too much, the model still answers with the money that is left", async () => {
  const servers = { kit: { mcp: (await httpServer()).url, tools: { echo: { costUsd: 0.5 } } } };
  const { gateway, task, round } = await setUp({ maxEstimatedCostUsd: 0.3 }, { servers });
  await round();
  expect((await gateway.post("/v1/tools/kit__echo", {}, task.token)).code).toBe("budget_exhausted");
  expect([isLast(await round()), (await round()).code]).toEqual([true, "budget_exhausted"]);
});

test("a request whose tools all run at the provider keeps them", async () => {
  const { provider, gateway, task } = await setUp({ maxModelCalls: 1 });
  await gateway.post("/v1/responses", { model: GPT, input: "News?", tools: [{ type: "web_search" }] }, task.token);
  expect(provider.requests.map(({ body }) => body.tool_choice)).toEqual([undefined]);
});
