import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { Calendar } from "../budget/calendar.ts";
import { UNSENT } from "../budget/call.ts";
import { ledgerOn } from "./ledger.ts";
import { openSqlite } from "./sqlite/database.ts";

/** Every store passes this one suite. */
const STORES = { sqlite: (clock) => openSqlite(":memory:", clock) };

const NANO = 1e-9;

const reported = (cost) => ({ status: "ok", basis: "reported", cost });

describe.for(Object.keys(STORES))("the ledger on %s", (store) => {
  async function setUp(accountCap = undefined) {
    const time = { now: Date.parse("2026-07-31T23:00:00Z") };
    const ledger = ledgerOn(await STORES[store](() => time.now));
    onTestFinished(() => ledger.close());
    const caps = {
      account: { maxEstimatedCostUsd: accountCap && accountCap * NANO },
      app: {},
      calendar: new Calendar("UTC"),
    };
    let made = 0;
    await ledger.upkeep("me", 5000);
    return {
      ledger,
      time,
      open: (key, limit, parentKey = undefined) => {
        const limits = { maxEstimatedCostUsd: limit * NANO };
        return ledger.open({ key, id: key, account: "acme", type: "a", limits, idleMs: 60_000, parentKey, tokens: [] });
      },
      reserve: (taskKey, fixed, owner = "me") => {
        const call = { id: `c${made++}`, taskKey, account: "acme", kind: "tool", name: "a", owner };
        return ledger.reserve({ ...call, quote: { fixed }, caps, isQueued: () => false });
      },
    };
  }

  test("a hold is taken in every scope or in none", async () => {
    const { ledger, open, reserve } = await setUp(50);
    await Promise.all([open("parent", 100), open("child", 100, "parent")]);
    expect((await reserve("child", 60)).denial.balance.scope).toBe("account");
    expect((await reserve("child", 50)).verdict).toBe("hold");
    expect(await ledger.task("parent")).toMatchObject({ held: 50, toolCallsMade: 1 });
  });

  test("a hold settles once, into the period that granted it", async () => {
    const { ledger, time, reserve } = await setUp(100);
    const { call } = await reserve(null, 100);
    time.now += 3_600_000;
    const settled = await Promise.all([ledger.settle(call.id, reported(90)), ledger.settle(call.id, reported(1))]);
    expect(settled.map(({ cost }) => cost)).toEqual([90, 90]);
    expect((await reserve(null, 100)).verdict).toBe("hold");
  });

  test("a live process keeps its holds however long; a silent one's are charged, and corrected if it returns", async () => {
    const { ledger, time, open, reserve } = await setUp();
    await Promise.all([open("task", 100), ledger.upkeep("other", 5000)]);
    const [, { call }] = await Promise.all([reserve("task", 30), reserve("task", 40, "other")]);

    time.now += 4999;
    expect(await ledger.upkeep("me", 5000)).toEqual({ lost: 0 });
    time.now += 600_000;
    expect(await Promise.all([ledger.upkeep("me", 5000), ledger.upkeep("third", 5000)])).toEqual([
      { lost: 1 },
      { lost: 0 },
    ]);
    expect(await ledger.task("task")).toMatchObject({ spent: 40, held: 30, stopReason: null });

    await ledger.settle(call.id, reported(5));
    expect(await ledger.task("task")).toMatchObject({ spent: 5, held: 30, openCalls: 1, toolCallsMade: 2 });
  });

  test("in any order and grouping, no limit is passed and every total is the sum of its calls", async () => {
    const limits = { root: 300, left: 200, right: 200, other: 250 };
    const step = fc.record({
      task: fc.constantFrom(...Object.keys(limits)),
      amount: fc.nat(90),
      pick: fc.nat(),
      kind: fc.nat(3),
    });

    const property = fc.asyncProperty(fc.array(fc.array(step, { maxLength: 8 }), { maxLength: 12 }), async (ticks) => {
      const { ledger, open, reserve } = await setUp(450);
      for (const [key, limit] of Object.entries(limits))
        await open(key, limit, /left|right/.test(key) ? "root" : undefined);
      const holds = [];
      const act = async ({ task, amount, pick, kind }) => {
        const hold = holds[pick % holds.length];
        if (kind === 0 && hold)
          return ledger.settle(hold.id, pick % 5 ? reported(Math.min(amount, hold.held)) : UNSENT);
        const { call } = await reserve(task, amount);
        return call && holds.push(call);
      };

      for (const tick of ticks) {
        await Promise.all(tick.map(act));
        const calls = await Promise.all(holds.map(({ id }) => ledger.call(id)));
        const committed = (some) =>
          some.reduce((sum, call) => sum + (call.status === "running" ? call.held : call.cost), 0);
        for (const [key, limit] of Object.entries(limits)) {
          const own = calls.filter(({ taskKey }) => taskKey === key || (key === "root" && taskKey !== "other"));
          const task = await ledger.task(key);
          expect(task.spent + task.held).toBe(committed(own));
          expect(task.toolCallsMade).toBe(own.filter(({ status }) => status !== "unsent").length);
          expect(committed(own)).toBeLessThanOrEqual(limit);
        }
        const { balance } = (await reserve(null, 451)).denial;
        expect(balance.spent + balance.held).toBe(committed(calls));
        expect(committed(calls)).toBeLessThanOrEqual(450);
      }
    });
    await fc.assert(property, { seed: 5, numRuns: 60 });
  });
});
