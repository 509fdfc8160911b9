import { endOfContainer, type ParsedJson, parseJson } from "./json-tree.ts";

/** An HTTP error's text begins with its status, on a line of its own. */
export const statusLineOf = (text: string): string => /^HTTP \d{3}.{0,64}\n/.exec(text)?.[0] ?? "";

/** Where JSON may begin within other text. */
const OPENING = /(?:\[\s*){0,8}(?:\{\s*["']|\[\s*")|^\[/gm;

const BEGINS_AS_JSON =
  /^\s*(?:\[\s*){0,8}(?:\{\s*(?:["']|[\w$]+\s*:)|\[\s*(?:["{]|(?:-?[\d.]{1,30}|null|true|false)\s*,))/;

/** Failed attempts may read the text this many times over. */
const PATIENCE = 8;

/**
 * A text as the JSON in it and the prose around that. `broken` says that it begins as JSON and does not parse,
 * and `hasBroken` that something within it does so.
 */
export function piecesOf(text: string): { pieces: (string | ParsedJson)[]; broken: boolean; hasBroken: boolean } {
  const status = statusLineOf(text);
  const body = text.slice(status.length);
  const whole = parseJson(body);
  if (whole) return { pieces: [status, whole], broken: false, hasBroken: false };

  const pieces: (string | ParsedJson)[] = [status];
  const opening = new RegExp(OPENING);
  let copied = 0;
  let wasted = 0;
  let hasBroken = false;
  for (let found = opening.exec(body); found && wasted <= body.length * PATIENCE; found = opening.exec(body)) {
    const end = endOfContainer(body, found.index);
    const json = end && parseJson(body.slice(found.index, end));
    if (json) {
      pieces.push(body.slice(copied, found.index), json);
      copied = opening.lastIndex = end;
    } else {
      wasted += (end ?? body.length) - found.index;
      hasBroken ||= BEGINS_AS_JSON.test(body.slice(found.index, found.index + 256));
    }
  }
  const beginsWithJson = typeof pieces[1] === "string" && pieces[1].trim() === "";
  pieces.push(body.slice(copied));
  return { pieces, hasBroken, broken: !beginsWithJson && BEGINS_AS_JSON.test(body) };
}
