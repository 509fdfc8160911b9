import fc from "fast-check";
import { expect, test } from "vitest";
import { JsonBody } from "./json-body.ts";

const awkward = fc.string({ unit: fc.constantFrom('"', "\\", "{", "}", "[", "]", ",", "a", "é") });
const objects = fc.dictionary(awkward, fc.oneof(awkward, fc.jsonValue()));

const depthOf = (value) =>
  typeof value === "object" && value !== null ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;

test("setting fields in the text equals setting them in the value", () => {
  const property = fc.property(objects, objects, fc.nat(2), (fields, changes, indent) => {
    const changed = new JsonBody(JSON.stringify(fields, null, indent), 100).with(changes);
    expect(new JsonBody(changed, 100).value).toEqual(JSON.parse(JSON.stringify({ ...fields, ...changes })));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("nesting is measured exactly, whatever the strings hold", () => {
  const property = fc.property(objects, (fields) => {
    const [text, depth] = [JSON.stringify(fields), depthOf(fields)];
    expect(() => new JsonBody(text, depth)).not.toThrow();
    expect(() => new JsonBody(text, depth - 1)).toThrow(`nests ${depth} levels`);
  });
  fc.assert(property, { seed: 2, numRuns: 500 });
});

test("a field is replaced under an escaped name too", () => {
  expect(new JsonBody('{"max\\u005ftokens":9}', 1).with({ max_tokens: 1 })).toBe('{"max_tokens":1}');
});
