import fc from "fast-check";
import { asObject, asObjects, type JsonObject } from "../../src/core/json.ts";

/** Text that would break out of a path, a query or a form if it were not escaped. */
const WORDS = ["a/b", "x&y=z", "é?#", "+1%20", "q;r,s", "{id}", "plain"];

/** A seeded guess at a value that fits a schema. The caller validates it, and tries again if need be. */
export function generate(root: JsonObject, seed: number): unknown {
  let state = seed;
  const random = (below: number) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % below;
  };
  const oneOf = <T>(choices: T[]): T => choices[random(choices.length)] as T;

  /** One schema for all that a schema refers to and combines, with one of its alternatives chosen. */
  function flatten({ $ref, allOf, anyOf, oneOf: others, ...own }: JsonObject): JsonObject {
    const referred = $ref ? [asObject(root.$defs)[String($ref).slice("#/$defs/".length)]] : [];
    const chosen = [anyOf, others].filter(Boolean).map((list) => oneOf(asObjects(list)));
    const parts = [own, ...asObjects([...referred, ...asObjects(allOf), ...chosen]).map(flatten)];
    const properties = Object.assign({}, ...parts.map((part) => part.properties));
    return Object.assign({}, ...parts, { properties, required: parts.flatMap((part) => part.required ?? []) });
  }

  function text({ pattern, minLength = 1, maxLength = 99, contentEncoding }: JsonObject): string {
    if (contentEncoding === "base64") return Buffer.from([255, 0, random(256)]).toString("base64");
    if (!pattern) return oneOf(WORDS).padEnd(Number(minLength), "x").slice(0, Number(maxLength));
    return fc.sample(fc.stringMatching(new RegExp(String(pattern))), { seed: random(1e6), numRuns: 1 })[0] ?? "";
  }

  function value(source: unknown, depth: number): unknown {
    const schema = flatten(asObject(source));
    const { properties, required = [], items, minItems = 1, maxItems = 9, minimum = 1, maximum = 99 } = schema;
    if ("const" in schema) return schema.const;
    if (Array.isArray(schema.enum)) return oneOf(schema.enum);
    const names = Object.keys(asObject(properties));
    const type = [schema.type ?? (names.length > 0 ? "object" : "string")].flat()[0];
    if (type === "null") return null;
    if (type === "boolean") return random(2) === 1;
    if (type === "integer" || type === "number") return Math.min(Number(minimum) + random(9), Number(maximum));
    if (type === "array") {
      const length = Math.min(Math.max(Number(minItems), depth > 2 ? 0 : 1 + random(2)), Number(maxItems));
      return depth > 8 ? [] : Array.from({ length }, () => value(items, depth + 1));
    }
    if (type !== "object") return text(schema);
    const present = names.filter((name) => (required as string[]).includes(name) || random(2 + depth * 3) === 0);
    if (depth === 1 && present.length === 0) present.push(...names.slice(0, 1));
    return Object.fromEntries(present.map((name) => [name, value(asObject(properties)[name], depth + 1)]));
  }

  return value(root, 0);
}
