import { JSONPathEnvironment, type JSONPathQuery, type JSONValue } from "json-p3";
import { endOfContainer, type JsonNode, MAX_DEPTH, type ParsedJson, parseJson, scalarAt } from "./json-tree.ts";
import { Needles } from "./needles.ts";
import { REDACTED } from "./rules.ts";

/** The text has JSON that cannot be read with certainty, so nothing says where its fields are. */
export class Unparseable extends Error {}

/** Throws if the path is not RFC 9535 JSONPath. */
export function compilePath(path: string): JSONPathQuery {
  const environment = new JSONPathEnvironment({ maxRecursionDepth: MAX_DEPTH + 8 });
  // These two run their patterns on a backtracking engine.
  for (const name of ["match", "search"]) environment.functionRegister.delete(name);
  return environment.compile(path);
}

/** Where JSON begins within other text: an object with a quoted key, or a line that opens a list of values. */
const OPENING = /(?:\[\s*){0,8}\{\s*["']|^\[\s*(?:"|-?\d[\d.]{0,30}\s*,)/gm;

/** A member of an object whose beginning is missing, or whose keys have no quotes. */
const FRAGMENT = /"[\w.@$-]{1,64}\\?"\s*:\s*(?:\\?"|[-\d[{]|true|false|null)|^[ \t[]{0,64}\{\s*[\w$]{1,64}\s*:/m;

/** How often JSON may be a string within JSON. */
const MAX_ENCODINGS = 8;

/** The keys and indexes that lead to selected values; `true` at such a value. */
type Selection = Map<string | number, Selection> | true;

/** Replaces the values at some paths, in every piece of JSON that a text holds, and changes nothing else. */
export class Redactor {
  /** How many values it has replaced. */
  count = 0;
  readonly #removed = new Set<string>();
  /** The member name that each path ends in, or else nothing. */
  readonly #names: string[];
  #echoes: Needles | undefined;

  constructor(private readonly paths: JSONPathQuery[]) {
    this.#names = paths.map(
      (path) => /\['([\w-]+)'\](?:\[\*\])*$/.exec(path.toString({ form: "canonical" }))?.[1] ?? "",
    );
  }

  /** Throws `Unparseable` rather than let anything through unread. */
  redact(text: string): string {
    return this.#inText(text, 0);
  }

  /** Once every text has been redacted: replaces what repeats a removed value elsewhere, such as in a sentence. */
  removeEchoes(text: string): string {
    this.#echoes ??= new Needles(this.#removed);
    return this.count > 0 && (text.includes("\\") || this.#echoes.foundIn(text)) ? this.#inText(text, 0) : text;
  }

  #inText(text: string, encodings: number): string {
    if (encodings > MAX_ENCODINGS) throw new Unparseable();
    const whole = parseJson(text);
    if (whole) return this.#inJson(whole, encodings);
    let result = "";
    let copied = 0;
    const opening = new RegExp(OPENING);
    for (let found = opening.exec(text); found; found = opening.exec(text)) {
      const end = endOfContainer(text, found.index);
      const json = end && parseJson(text.slice(found.index, end));
      if (!json) throw new Unparseable();
      result += this.#inProse(text.slice(copied, found.index)) + this.#inJson(json, encodings);
      copied = opening.lastIndex = end;
    }
    return result + this.#inProse(text.slice(copied));
  }

  #inProse(text: string): string {
    if (this.#echoes) return this.#echoes.replace(text, REDACTED);
    if (FRAGMENT.test(text)) throw new Unparseable();
    return text;
  }

  /** A string may hold JSON of its own, as when a server returns a file or wraps its result. */
  #inString(content: string, encodings: number): string {
    if (!/["'{[]/.test(content)) return this.#echoes?.replace(content, REDACTED) ?? content;
    try {
      return this.#inText(content, encodings + 1);
    } catch (error) {
      if (!(error instanceof Unparseable)) throw error;
      if (this.#echoes) return this.#echoes.replace(content, REDACTED);
      // Prose often quotes broken JSON, so only a string that could hold a selected field is given up.
      const suspect = content.includes("\\u00") || this.#names.some((name) => content.includes(name));
      this.count += Number(suspect);
      return suspect ? REDACTED : content;
    }
  }

  #inJson({ text, value, tree }: ParsedJson, encodings: number): string {
    let result = "";
    let copied = 0;
    const put = ({ start, end }: JsonNode, content: string) => {
      result += text.slice(copied, start) + JSON.stringify(content);
      copied = end;
    };
    const visit = (node: JsonNode, selection: Selection | undefined): void => {
      if (selection === true) {
        this.count++;
        this.#remember(text, node);
        put(node, REDACTED);
      } else if (node.items) {
        const names = node.keys?.map((key) => scalarAt(text, key));
        // Of two members with one name, parsers keep one and the paths see only that.
        if (names && new Set(names).size < names.length) throw new Unparseable();
        for (const [index, item] of node.items.entries()) {
          if (node.keys?.[index]) visit(node.keys[index], undefined);
          visit(item, selection?.get(names?.[index] ?? index));
        }
      } else {
        const content = scalarAt(text, node);
        const cleaned = this.#inString(content, encodings);
        if (cleaned !== content) put(node, cleaned);
      }
    };
    visit(tree, this.#echoes ? undefined : this.#select(value));
    return result + text.slice(copied);
  }

  #select(value: unknown): Selection {
    const root: Selection = new Map();
    for (const path of this.paths) {
      for (const { location } of path.lazyQuery(value as JSONValue)) {
        if (location.length === 0) return true;
        let at: Selection = root;
        for (const [depth, step] of location.entries()) {
          if (at === true) break;
          const next: Selection = depth === location.length - 1 ? true : (at.get(step) ?? new Map());
          at.set(step, next);
          at = next;
        }
      }
    }
    return root;
  }

  #remember(text: string, node: JsonNode): void {
    if (!node.items) this.#removed.add(scalarAt(text, node));
    for (const item of node.items ?? []) this.#remember(text, item);
  }
}
