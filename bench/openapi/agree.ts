import { isDeepStrictEqual } from "node:util";
import { Ajv2020 } from "ajv/dist/2020.js";
import { asObject, asObjects, asText, isObject, type JsonObject } from "../../src/core/json.ts";
import type { RestOperation } from "../../src/upstreams/rest/operation.ts";

export interface Received {
  method: string;
  url: string;
  headers: Record<string, string | undefined>;
  body: Buffer;
}

const DELIMITERS: Record<string, string> = { spaceDelimited: " ", ssv: " ", pipeDelimited: "|", pipes: "|", tsv: "\t" };

const leaves = (value: unknown): string[] =>
  (isObject(value) ? Object.entries(value).flat() : [value].flat())
    .filter((leaf) => leaf !== null)
    .map((leaf) => (typeof leaf === "object" ? JSON.stringify(leaf) : String(leaf)));

/** Reads requests back by the document's own words, with none of the gateway's code for styles or schemas. */
export class Judge {
  readonly #compiled = new Map<string, (value: unknown) => boolean>();
  readonly #ajv = new Ajv2020({ strict: false, validateSchema: false, validateFormats: false, logger: false });

  constructor(private readonly document: JsonObject) {
    const { components, definitions } = document;
    this.#ajv.addSchema(this.#asJsonSchema({ components, definitions }), "document");
  }

  /** What is wrong with the request that these arguments made, if anything. */
  async fault(operation: RestOperation, args: JsonObject, received: Received): Promise<string | undefined> {
    const { source, parameters } = this.#stated(operation);
    if (received.method !== operation.method) return "the method";
    const url = new URL(received.url, "http://backend");
    const names = [...operation.path.matchAll(/\{(.+?)\}/g)].map(([, name]) => name);
    const inPath = new RegExp(`^${operation.path.replace(/\{.+?\}/g, "([^/]+)")}$`).exec(url.pathname);
    if (!inPath) return "the path";
    const cookies = new URLSearchParams(received.headers.cookie?.replaceAll("; ", "&"));

    for (const parameter of parameters.filter((own) => own.in !== "body" && own.in !== "formData")) {
      const name = asText(parameter.name);
      // The specification has these ignored.
      if (parameter.in === "header" && /^(accept|content-type|authorization)$/i.test(name)) continue;
      const known = operation.parameters.find((own) => own.name === name && own.in === parameter.in);
      const value = args[known?.argument ?? ""] ?? undefined;
      if (value === undefined) {
        if (parameter.required || url.searchParams.has(name)) return `parameter ${name}`;
        continue;
      }
      const text = parameter.in === "path" ? inPath[names.indexOf(name) + 1] : received.headers[name.toLowerCase()];
      const agrees =
        parameter.in === "path" || parameter.in === "header"
          ? this.#inText(parameter, value, text ?? "")
          : this.#inPairs(parameter, value, parameter.in === "query" ? url.searchParams : cookies);
      if (!agrees || !this.#fits(parameter.schema ?? { ...parameter, required: [] }, value)) return `parameter ${name}`;
    }

    const placed = operation.parameters.map(({ argument }) => argument);
    const rest = Object.fromEntries(Object.entries(args).filter(([name]) => !placed.includes(name)));
    const body = operation.body?.argument ? args[operation.body.argument] : rest;
    const requestBody = this.#follow(source.requestBody ?? parameters.find((own) => own.in === "body"));
    if (received.body.length === 0 && !received.headers["content-type"]) {
      return requestBody.required || Object.keys(rest).length > 0 ? "a missing body" : undefined;
    }
    return (await this.#inBody(requestBody, parameters, body, received)) ? undefined : "the body";
  }

  async #inBody(requestBody: JsonObject, parameters: JsonObject[], value: unknown, { headers, body }: Received) {
    const type = headers["content-type"]?.split(";")[0] ?? "";
    const content = asObject(requestBody.content);
    const media = asObject(
      this.document.swagger ? requestBody : (content[type] ?? content["*/*"] ?? { schema: false }),
    );
    if (!this.#fits(media.schema ?? {}, value)) return false;
    if (type.includes("json")) return isDeepStrictEqual(JSON.parse(String(body)), value);
    if (!type.includes("form")) return body.toString("base64") === value || String(body) === value;
    const pairs = new URLSearchParams();
    for (const [name, part] of await new Response(body, {
      headers: { "content-type": `${headers["content-type"]}` },
    }).formData()) {
      pairs.append(name, typeof part === "string" ? part : Buffer.from(await part.arrayBuffer()).toString("base64"));
    }
    return Object.entries(asObject(value)).every(([name, inner]) => {
      const encoding = asObject(asObject(media.encoding)[name] ?? parameters.find((own) => own.name === name));
      if (inner === null) return !pairs.has(name);
      if (isObject(inner) && !encoding.style) return isDeepStrictEqual(JSON.parse(pairs.get(name) ?? ""), inner);
      return this.#inPairs({ ...encoding, name }, inner, pairs);
    });
  }

  #inPairs({ name, style = "form", explode, collectionFormat }: JsonObject, value: unknown, pairs: URLSearchParams) {
    const exploded = this.document.swagger ? collectionFormat === "multi" : (explode ?? style === "form");
    if (typeof value === "object" && (style === "deepObject" || (exploded && isObject(value)))) {
      const keyFor = (key: string) => (style === "deepObject" ? `${name}[${key}]` : key);
      return Object.entries(value ?? {}).every(([key, inner]) => pairs.getAll(keyFor(key)).includes(String(inner)));
    }
    const delimiter = DELIMITERS[String(collectionFormat ?? style)] ?? ",";
    const expected = exploded || leaves(value).length === 0 ? leaves(value) : [leaves(value).join(delimiter)];
    return isDeepStrictEqual(pairs.getAll(String(name)), expected);
  }

  #inText({ name, style, explode, in: place }: JsonObject, value: unknown, text: string): boolean {
    const prefix = { label: ".", matrix: ";" }[String(style)] ?? "";
    if (place === "header")
      return text === leaves(value).join() || text.replaceAll("=", ",") === leaves(value).join().replaceAll("=", ",");
    const parts = text.slice(prefix.length).split(explode && prefix === "." ? /[.=]/ : /[,;=]/);
    const read = parts.filter((part) => part !== "" && (style !== "matrix" || part !== name)).map(decodeURIComponent);
    return text.startsWith(prefix) && isDeepStrictEqual(read, leaves(value));
  }

  #stated({ method, path, tool }: RestOperation) {
    const items = Object.entries(asObject(this.document.paths))
      .filter(([stated, item]) => stated.split("#")[0] === path && asObject(item)[method.toLowerCase()])
      .map(([, item]) => ({ item: asObject(item), source: asObject(asObject(item)[method.toLowerCase()]) }));
    const { item, source } = items.find((own) => own.source.operationId === tool.name) ?? items[0] ?? {};
    return {
      source: source ?? {},
      parameters: [item?.parameters, source?.parameters].flatMap(asObjects).map((own) => this.#follow(own)),
    };
  }

  #follow(node: unknown): JsonObject {
    const { $ref } = asObject(node);
    return $ref
      ? asText($ref)
          .split("/")
          .slice(1)
          .reduce((at, key) => asObject(at[key]), this.document)
      : asObject(node);
  }

  #fits(schema: unknown, value: unknown): boolean {
    if (schema === false) return false;
    const text = JSON.stringify(schema);
    const validate = this.#compiled.get(text) ?? this.#ajv.compile(this.#asJsonSchema(schema));
    this.#compiled.set(text, validate);
    return validate(value);
  }

  /** Only what Ajv needs in order to read a schema at all. Alternatives may overlap, as they do in real documents. */
  #asJsonSchema(schema: unknown): JsonObject {
    return JSON.parse(JSON.stringify(schema), (key, inner) => {
      if (key === "$ref" && typeof inner === "string") return `document${inner}`;
      if (key === "enum" && Array.isArray(inner) && inner.length === 0) return undefined;
      if (!isObject(inner) || key === "properties") return inner;
      const { oneOf, nullable, type, required, id: _, ...rest } = inner;
      const needed = [required]
        .flat()
        .filter((name) => typeof name === "string" && !asObject(asObject(rest.properties)[name]).readOnly);
      const own = {
        ...rest,
        ...(oneOf ? { anyOf: oneOf } : {}),
        type: type === "file" ? "string" : type,
        required: needed.length > 0 ? needed : undefined,
      };
      return nullable ? { anyOf: [own, { type: "null" }] } : own;
    });
  }
}
