import { asObject, asObjects, asText, type JsonObject } from "../../../core/json.ts";
import { essenceOf, isTextual } from "../../../core/media-type.ts";
import type { Body, Field } from "../operation.ts";
import { Unservable } from "./documents.ts";
import { stylingFor } from "./parameters.ts";
import type { Schemas } from "./schemas.ts";

/** A request body, and the two ways to ask a model for it. */
export interface BodyInput {
  body: Body;
  /** As one argument. */
  schema: JsonObject;
  /** As one argument for each property, if that says all that the schema does. */
  spread?: { properties: JsonObject; required: string[] };
}

/** In order of preference. */
const FORMATS: [RegExp, Body["format"]][] = [
  [/^application\/json$/, "json"],
  [/^application\/merge-patch\+json$/, "json"],
  [/[/+]json$/, "json"],
  [/^(\*|application)\/\*$/, "json"],
  [/^application\/x-www-form-urlencoded$/, "form"],
  [/^multipart\/form-data$/, "multipart"],
];

const FILE = {
  type: "string",
  contentEncoding: "base64",
  description: "A file, in base64 or as data:TYPE;name=NAME;base64,…",
};

const isFile = ({ format, contentEncoding, contentMediaType }: JsonObject): boolean =>
  format === "binary" || contentEncoding === "binary" || (contentMediaType !== undefined && !contentEncoding);

export function bodyInput(requestBody: JsonObject, schemas: Schemas): BodyInput | undefined {
  const content = asObject(requestBody.content);
  const types = Object.keys(content);
  const [stated = types[0], preferred] =
    FORMATS.flatMap(([pattern, format]) =>
      types.filter((type) => pattern.test(essenceOf(type))).map((type) => [type, format] as const),
    )[0] ?? [];
  if (stated === undefined) return undefined;
  if (!/^[\x20-\x7e]+$/.test(stated) || (!preferred && essenceOf(stated).startsWith("multipart/"))) {
    throw new Unservable(`its body is ${stated}, which Taskgate cannot write`);
  }
  const media = asObject(content[stated]);
  const schema = schemas.convert(media.schema);
  const required = requestBody.required === true;
  const described = (base: JsonObject) => ({
    ...base,
    description: asText(requestBody.description) || base.description,
  });

  const file = facets(schema, schemas).some(isFile) && (!preferred || stated.includes("*"));
  if (file || (!preferred && !isTextual(stated))) {
    return { body: { format: "binary", mediaType: stated, required }, schema: FILE };
  }
  if (!preferred) {
    const text = { type: "string", description: `The request's body, as ${stated}.` };
    const mediaType = stated.replace("*", "plain");
    return {
      body: { format: "text", mediaType, required },
      schema: schema.type === "string" ? described(schema) : text,
    };
  }

  const { properties, whole, required: needed } = membersOf(schema, schemas);
  const fields = new Map<string, Field>();
  for (const [name, property] of preferred === "json" ? [] : Object.entries(properties)) {
    const field = fieldOf(asObject(asObject(media.encoding)[name]));
    const own = facets(property, schemas);
    const items = own.flatMap(({ items }) => facets(asObject(items), schemas));
    const binary = preferred === "multipart" && [...own, ...items].some(isFile);
    const asked = { ...FILE, description: `${asText(property.description)} ${FILE.description}`.trim() };
    if (binary) properties[name] = items.some(isFile) ? { type: "array", items: asked } : asked;
    fields.set(name, { ...field, binary });
  }
  const hasFiles = [...fields.values()].some(({ binary }) => binary);
  const asObjectSchema = hasFiles ? { type: "object", properties, required: needed } : { type: "object", ...schema };
  return {
    body: { format: preferred, mediaType: stated.includes("*") ? "application/json" : stated, required, fields },
    schema: preferred === "json" ? schema : asObjectSchema,
    spread: whole ? { properties, required: needed } : undefined,
  };
}

function fieldOf(encoding: JsonObject): Field {
  const styled = encoding.style !== undefined || encoding.explode !== undefined;
  const contentType = /^[\x20-\x7e]+$/.exec(asText(encoding.contentType))?.[0];
  return { contentType, styling: styled ? stylingFor("query", encoding) : undefined };
}

/** A schema, and all that it refers to or is made of. */
function facets(schema: JsonObject, schemas: Schemas, keywords = ["allOf", "anyOf", "oneOf"]): JsonObject[] {
  const found = new Set([schema]);
  for (const facet of found) {
    const inner = [schemas.target(facet), ...keywords.flatMap((keyword) => facet[keyword])];
    for (const next of asObjects(inner)) found.add(next);
  }
  return [...found];
}

const SPREADABLE = /^(type|properties|required|allOf|\$ref|title|description|default|deprecated)$/;

/** An object schema's properties. `whole` says that they and `required` are all there is to it. */
function membersOf(schema: JsonObject, schemas: Schemas) {
  const parts = facets(schema, schemas, ["allOf"]);
  const stated = new Map<string, JsonObject>();
  for (const part of facets(schema, schemas)) {
    for (const [name, property] of Object.entries(asObject(part.properties))) {
      const earlier = stated.get(name);
      if (!earlier) stated.set(name, asObject(property));
      else if (parts.includes(part)) stated.set(name, { allOf: [earlier, property] });
    }
  }
  const required = [...new Set(parts.flatMap((part) => (part.required ?? []) as string[]))];
  const plain = (part: JsonObject) =>
    [part.type ?? "object"].flat().includes("object") &&
    Object.entries(part).every(([name, value]) => SPREADABLE.test(name) || (name === "additionalProperties" && !value));
  const whole = stated.size > 0 && parts.every(plain);
  for (const name of required) if (!stated.has(name)) stated.set(name, {});
  return { properties: Object.fromEntries(stated), required, whole };
}
