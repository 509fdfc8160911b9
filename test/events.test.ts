import { EventSourceParserStream } from "eventsource-parser/stream";
import { describe, expect, onTestFinished, test } from "vitest";
import { collect, gatewayFor, KEYS } from "./support/gateway.ts";
import { simulatedProvider } from "./support/provider.ts";

async function watch(gateway, task, query = "") {
  const tab = new AbortController();
  onTestFinished(() => tab.abort());
  const response = await fetch(`${gateway.url}${task.path}/events?token=${task.watch_token}&${query}`, {
    signal: tab.signal,
  });
  const events = [];
  const stream = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
  const ended = collect(stream, events).catch(() => {});
  return { ended, records: () => events.map(({ data }) => JSON.parse(data)), close: () => tab.abort() };
}

test("a watcher sees each change, also those made at another gateway, until the task ends", async () => {
  const provider = await simulatedProvider();
  const gateway = await gatewayFor(provider);
  const other = await gatewayFor(provider, {}, { folder: gateway.folder });
  const task = await gateway.task();
  const { records, ended } = await watch(gateway, task);
  await other.chat(task.token);
  await expect.poll(() => records().at(-1)).toMatchObject({ model_calls: 1, reserved_cost: 0 });
  await other.post(`${task.path}/cancel`, {}, task.watch_token);
  await ended;
  expect([records()[0], records().at(-1)]).toMatchObject([{ model_calls: 0 }, { stop_reason: "user_cancelled" }]);
});

test("only the task's own watch_token works in the URL", async () => {
  const gateway = await gatewayFor();
  const [task, other] = [await gateway.task(), await gateway.task()];
  const code = async (token) => (await gateway.get(`${task.path}/events?token=${token}`, null)).code;
  expect(await Promise.all([task.token, KEYS.acme, other.watch_token].map(code))).toEqual([
    "unauthorized",
    "unauthorized",
    "not_found",
  ]);
});

describe("cancel_on_disconnect", () => {
  const BINDING = "cancel_on_disconnect=true";

  async function setUp() {
    const clock = { now: Date.now() };
    const start = (options) =>
      gatewayFor(undefined, { limits: { idleMs: "1d" } }, { clock: () => clock.now, ...options });
    const gateway = await start();
    const task = await gateway.task();
    /** Moves the clock, and waits for an upkeep that has seen it: one that cancels a deserted task. */
    async function statusAfter(ms, at = gateway) {
      const settle = async () => {
        const canary = await at.task();
        (await watch(at, canary, `${BINDING}&grace_ms=0`)).close();
        await expect.poll(async () => (await canary.record()).stop_reason).toBe("user_cancelled");
      };
      await settle();
      clock.now += ms;
      await settle();
      return (await at.get(task.path)).body.stop_reason ?? "running";
    }
    return { gateway, task, statusAfter, restart: () => gateway.close().then(() => start({ folder: gateway.folder })) };
  }

  test("cancels the task and its children once the last such watcher has been gone for the grace", async () => {
    const { gateway, task, statusAfter } = await setUp();
    const child = await gateway.task({}, {}, task.token);
    const [first, second] = [
      await watch(gateway, task, BINDING),
      await watch(gateway, task, BINDING),
      await watch(gateway, task),
    ];
    first.close();
    expect(await statusAfter(10_000)).toBe("running");
    second.close();
    expect([await statusAfter(4999), await statusAfter(1)]).toEqual(["running", "user_cancelled"]);
    expect((await child.record()).stop_reason).toBe("user_cancelled");
  });

  test("leaves alone a page that reloads, even onto another gateway", async () => {
    const { gateway, task, statusAfter } = await setUp();
    (await watch(gateway, task, BINDING)).close();
    await watch(await gatewayFor(undefined, {}, { folder: gateway.folder }), task, BINDING);
    expect(await statusAfter(5001)).toBe("running");
  });

  test.for([
    [true, "running"],
    [false, "user_cancelled"],
  ])("after a restart gives a watcher a minute to come back (it does: %s)", async ([returns, status]) => {
    const { gateway, task, statusAfter, restart } = await setUp();
    await watch(gateway, task, BINDING);
    const next = await restart();
    expect(await statusAfter(59_000, next)).toBe("running");
    if (returns) await watch(next, task, BINDING);
    expect(await statusAfter(1000, next)).toBe(status);
  });
});
