import { fork } from "node:child_process";
import { Queue } from "bullmq";
import { inTask } from "taskgate/bullmq";
import { Taskgate } from "taskgate/sdk";
import { expect, onTestFinished, test } from "vitest";
import { startRedis } from "../examples/research/redis.ts";
import { backend, withServer } from "./support/backend.ts";
import { inProject } from "./support/cli.ts";
import { KEYS } from "./support/gateway.ts";

async function setUp() {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  const api = await backend();
  const gateway = await withServer({ url: api.url, tools: { search: { path: "/" } } });
  const gate = new Taskgate({ url: gateway.url, key: KEYS.acme });
  const queue = new Queue("jobs", { connection: { path: redis.path }, defaultJobOptions: { attempts: 3 } });
  onTestFinished(() => queue.close());
  const workers = [[], []];
  for (const said of workers) {
    const worker = fork(inProject("test/fixtures/worker.js"), {
      env: { TASKGATE_URL: gateway.url, REDIS_SOCKET: redis.path },
      execArgv: [],
    });
    worker.on("message", (message) => said.push(message));
    onTestFinished(() => worker.kill("SIGKILL"));
  }
  const add = (name, count) => queue.addBulk(Array.from({ length: count }, () => ({ name, data: inTask(gate, {}) })));
  const drained = () =>
    expect.poll(() => queue.getJobCountByTypes("wait", "active", "delayed"), { timeout: 50_000 }).toBe(0);
  const all = (kind) => workers.flat().flatMap((message) => message[kind] ?? []);
  return { api, gateway, gate, queue, workers, add, drained, all };
}

test("of 1,000 queued jobs on two workers, none makes a call after a cancel is acknowledged", async () => {
  const { api, gate, queue, workers, add, drained, all } = await setUp();
  let acknowledged = null;

  const outcome = await gate.run({}, async (task) => {
    // More than one worker can hold, so that each is in the middle of some.
    await add("long", 6);
    await expect.poll(() => all("started")).toHaveLength(6);
    await add("search", 1000);
    await expect.poll(() => api.requests.length).toBeGreaterThan(20);
    acknowledged = await task.cancel();
    await drained();
  });

  expect(outcome).toMatchObject({ status: "partial", reason: "user_cancelled" });
  expect(outcome.record.tool_calls).toBeLessThanOrEqual(acknowledged.tool_calls);
  expect(api.requests.length).toBeLessThanOrEqual(acknowledged.tool_calls);
  // Only the two free slots can hold a job that had started but made no call yet.
  expect(all("started").length).toBeLessThanOrEqual(6 + acknowledged.tool_calls + 2);
  expect([all("aborted").length, workers.map((said) => said.some(({ aborted }) => aborted))]).toEqual([
    6,
    [true, true],
  ]);
  const failed = await queue.getFailed();
  expect(failed.length).toBeGreaterThanOrEqual(1006 - acknowledged.tool_calls);
  expect(new Set(failed.map(({ attemptsMade }) => attemptsMade))).toEqual(new Set([1]));
}, 120_000);

test("an ordinary failure is still retried, and a job without a task is not run", async () => {
  const { gate, queue, add, drained, all } = await setUp();
  await queue.add("search", {});
  await gate.run({}, () => add("flaky", 1).then(drained));
  await expect.poll(() => all("started")).toEqual(["2", "2", "2"]);
  expect((await queue.getJob("1")).failedReason).toContain("carries no task");
});
