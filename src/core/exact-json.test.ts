import fc from "fast-check";
import { expect, test } from "vitest";
import { parseExact, writeExact } from "./exact-json.ts";

test("any integer keeps its digits, and digits in a string stay a string", () => {
  fc.assert(
    fc.property(fc.bigInt(), fc.string(), (integer, text) => {
      const json = `{"a":[${integer},"${integer}",${JSON.stringify(`${text}\\" ${integer}`)}],"b":1.5}`;
      expect(writeExact(parseExact(json))).toBe(json);
    }),
    { seed: 1 },
  );
});

test("a number that a double holds stays a plain number", () => {
  expect(parseExact("[9007199254740991,0.1234567890123456]")).toEqual([9007199254740991, 0.1234567890123456]);
});
