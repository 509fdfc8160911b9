import fc from "fast-check";
import { expect, test } from "vitest";
import { Breaker } from "./breaker.ts";

const SETTINGS = { enabled: true, failureThreshold: 2, resetTimeoutMs: 100 };

function setUp() {
  const clock = { now: 0 };
  const breaker = new Breaker(() => clock.now);
  const take = () => breaker.acquire(SETTINGS);
  return { clock, breaker, take, trip: () => [take(), take()].map((permit) => permit.report("bad")) };
}

test("only failures in a row open it", () => {
  const { breaker, take } = setUp();
  for (const health of ["bad", "good", "bad", "unknown"]) take().report(health);
  expect(breaker.state).toBe("closed");
  take().report("bad");
  expect([breaker.state, take()]).toEqual(["open", undefined]);
});

test.for([
  ["good", "closed"],
  ["bad", "open"],
  ["unknown", "half_open"],
])("a probe that is %s leaves it %s", ([health, state]) => {
  const { clock, breaker, take, trip } = setUp();
  trip();
  clock.now = 100;
  const probe = take();
  expect(take()).toBeUndefined();
  probe.report(health);
  expect([breaker.state, breaker.admits]).toEqual([state, state !== "open"]);
});

test("an attempt from before it opened neither closes it nor frees the probe", () => {
  const { clock, breaker, take, trip } = setUp();
  const [slow, slower] = [take(), take()];
  trip();
  slow.report("good");
  expect(breaker.state).toBe("open");
  clock.now = 100;
  take();
  slower.report("unknown");
  expect(take()).toBeUndefined();
});

test("in any order of events there is at most one probe, and none is lost", () => {
  const event = fc.tuple(fc.constantFrom("take", "wait", "reset", "answered", "good", "bad", "unknown"), fc.nat());
  fc.assert(
    fc.property(fc.array(event, { maxLength: 80, size: "max" }), (events) => {
      const { clock, breaker, take } = setUp();
      const open = [];
      for (const [name, pick] of events) {
        const probing = breaker.state === "half_open";
        if (name === "take") {
          open.push(...[take()].filter(Boolean));
          if (probing) expect(take()).toBeUndefined();
        } else if (name === "wait") clock.now += 60;
        else if (name === "reset") breaker.reset();
        else if (name === "answered") open[pick % open.length]?.answered();
        else open.splice(pick % open.length, 1)[0]?.report(name);
      }
      for (const permit of open) permit.report("unknown");
      clock.now += 100;
      expect(breaker.admits).toBe(true);
    }),
    { seed: 1, numRuns: 500 },
  );
});
