import { expect, test } from "vitest";
import { answering, backend, withServer } from "./support/backend.ts";
import { KEYS, times } from "./support/gateway.ts";
import { httpServer, textOf } from "./support/mcp.ts";
import { closedGate, json } from "./support/provider.ts";

async function setUp(cache = true, settings = {}, options = {}) {
  const api = await backend((response) => json(response, api.requests.length));
  const server = { url: api.url, costUsd: 0.01, tools: { it: { method: "POST", path: "/", cache } } };
  const gateway = await withServer(server, settings, options);
  /** Which of the backend's replies a call gets. */
  const reply = async (...given) => Number(textOf((await gateway.call("it", ...given)).body));
  return { ...gateway, api, reply };
}

test("G4: equal arguments hit in any order, and a nested difference misses", async () => {
  const { reply } = await setUp();
  expect(await reply({ a: 1, b: { c: [1], d: 2 } })).toBe(1);
  expect(await reply({ a: 1, b: { c: [2], d: 2 } })).toBe(2);
  expect(await reply({ b: { d: 2, c: [1] }, a: 1 })).toBe(1);
  expect([await reply('{"id":9007199254740993}'), await reply('{"id":9007199254740992}')]).toEqual([3, 4]);
});

test("a hit counts as a call and costs nothing, and a stopped task gets none", async () => {
  const { reply, call, task } = await setUp();
  const { token, calls } = await task({ maxToolCalls: 2, maxEstimatedCostUsd: 0.01 });
  expect([await reply({}, token), await reply({}, token)]).toEqual([1, 1]);
  expect((await call("it", {}, token)).code).toBe("budget_exhausted");
  expect(await calls()).toMatchObject([
    { status: "ok", cost: 0.01 },
    { status: "cached", cost: 0 },
  ]);
});

test.for([
  [false, [1, 2, 3]],
  [{ ttlMs: 60_000 }, [1, 2, 1]],
  [{ shared: true }, [1, 1, 1]],
])("with cache: %j, two accounts get %j", async ([cache, expected]) => {
  const { reply } = await setUp(cache);
  expect([await reply({}), await reply({}, KEYS.globex), await reply({})]).toEqual(expected);
});

test("an entry expires, and an error is never one", async () => {
  const { api, call, reply } = await setUp({ ttlMs: 50 });
  await reply({});
  await expect.poll(() => reply({})).toBe(2);
  api.handle = answering(404);
  for (const _ of [1, 2]) await call("it", { other: 1 });
  expect(api.requests).toHaveLength(4);
});

test.for([
  ["entries", {}, { env: { CACHE_MAX_ENTRIES: "2" } }],
  ["bytes", { cache: { maxBytes: 100 } }, {}],
])("the least recently used gives way at the bound on %s", async ([, settings, options]) => {
  const { reply } = await setUp(true, settings, options);
  const replies = [];
  for (const key of "abacab") replies.push(await reply({ key }));
  expect(replies).toEqual([1, 2, 1, 3, 1, 4]);
});

test("concurrent misses are sent once, and one caller's cancel fails no other", async () => {
  const { api, call, post, task } = await setUp();
  const gate = closedGate();
  api.handle = (response) => gate.passed.then(() => json(response, "shared"));
  const [first, others] = [await task(), await task()];
  const leader = call("it", {}, first.token);
  await expect.poll(() => api.requests.length).toBe(1);
  const followers = times(20, () => call("it", {}, others.token));
  await others.record();

  await post(`${first.path}/cancel`);
  expect((await leader).code).toBe("user_cancelled");
  await expect.poll(() => api.requests.length).toBe(2);
  gate.open();

  expect((await followers).map(({ body }) => textOf(body))).toEqual(Array(20).fill('"shared"'));
  expect(api.requests).toHaveLength(2);
  expect(await others.record()).toMatchObject({ tool_calls: 20, estimated_cost: 0.01 });
});

test("an MCP tool is cached alike", async () => {
  const server = await httpServer();
  const { call } = await withServer({ mcp: server.url, tools: { echo: { cache: true } } });
  for (const tool of ["echo", "echo", "inspect", "inspect"]) await call(tool);
  expect(server.state.calls).toEqual(["echo", "inspect", "inspect"]);
});
