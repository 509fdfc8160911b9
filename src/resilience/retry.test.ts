import { expect, test } from "vitest";
import { faultOf } from "./fault.ts";
import { backoffMs } from "./retry.ts";

test("the pause doubles up to its limit, and its upper half is random", () => {
  const range = (repeats) => [0, 1].map((random) => backoffMs({ baseDelayMs: 200, maxDelayMs: 1000 }, repeats, random));
  expect([0, 1, 2, 3, 99].map(range)).toEqual([
    [100, 200],
    [200, 400],
    [400, 800],
    [500, 1000],
    [500, 1000],
  ]);
});

test.for([
  [{ "retry-after": "2" }, 2000],
  [{ "retry-after": "2", "retry-after-ms": "1500" }, 1500],
  [{ "retry-after": "Thu, 01 Jan 1970 00:00:13 GMT" }, 3000],
  [{ "retry-after": "Thu, 01 Jan 1970 00:00:01 GMT" }, 0],
  [{ "retry-after": "soon" }, undefined],
  [{}, undefined],
])("%j asks for %s ms", ([headers, ms]) => {
  expect(faultOf(503, headers, 10_000).retryAfterMs).toBe(ms);
});
