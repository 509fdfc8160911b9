import { ExactNumber } from "../../core/exact-json.ts";
import { asObject, asText, isObject, type JsonObject, mapValues } from "../../core/json.ts";

/** The schemas that speak of one value: these, and all that they refer to or combine. */
function facetsOf(schemas: unknown[], defs: JsonObject): JsonObject[] {
  const found = new Set(schemas.filter(isObject));
  for (const { $ref, allOf, anyOf, oneOf } of found) {
    const referred = defs[asText($ref).slice("#/$defs/".length)];
    for (const inner of [referred, allOf, anyOf, oneOf].flat()) if (isObject(inner)) found.add(inner);
  }
  return [...found];
}

/** A JavaScript client cannot write a 64-bit integer as a number, so its digits are taken as a string too. */
export function withIntegers(args: JsonObject, schema: JsonObject): JsonObject {
  const defs = asObject(schema.$defs);
  const visit = (value: unknown, schemas: unknown[]): unknown => {
    const digits = typeof value === "string" && /^(0|-?[1-9]\d{0,19})$/.test(value);
    if (!digits && typeof value !== "object") return value;
    const facets = facetsOf(schemas, defs);
    if (facets.length === 0) return value;
    if (Array.isArray(value)) {
      const items = facets.map((facet) => facet.items);
      return value.map((item) => visit(item, items));
    }
    if (isObject(value)) {
      const schemasOf = (key: string) => facets.map((own) => asObject(own.properties)[key] ?? own.additionalProperties);
      return mapValues(value, (inner, key) => visit(inner, schemasOf(key)));
    }
    const types = facets.flatMap(({ type }) => type);
    if (!digits || !types.includes("integer") || types.includes("string")) return value;
    if (!Number.isSafeInteger(Number(value))) return new ExactNumber(value);
    return facets.some(({ format }) => asText(format).endsWith("int64")) ? Number(value) : value;
  };
  return asObject(visit(args, [schema]));
}
