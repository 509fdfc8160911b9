import type { JsonObject } from "../core/json.ts";
import { type Content, isMedia, textBlock, textOf, withText } from "./blocks.ts";
import { parseJson } from "./json-tree.ts";
import { bytesOf, shares, truncate } from "./truncate.ts";

/** Room for some data, however small the budget is beside the envelope. */
const MIN_DATA_BYTES = 64;

/** The blocks share the budget. `structuredContent` gets its own, since a client gives its model one or the other. */
export function fitted(
  { blocks, structured }: Content,
  budget: number,
  overhead: number,
): Content & { originalBytes?: number } {
  const maxBytes = Math.max(budget, overhead && overhead + MIN_DATA_BYTES);
  const counted = blocks.filter((block) => !isMedia(block));
  const sizeOf = (block: JsonObject) => overhead + bytesOf(textOf(block) ?? JSON.stringify(block));
  const sizes = counted.map(sizeOf);
  const total = sizes.reduce((sum, size) => sum + size, 0);
  const structuredBytes = bytesOf(structured ?? "");
  if (Math.max(total, structuredBytes) <= maxBytes) return { blocks, structured };

  const isFile = (block: JsonObject) => textOf(block) === undefined;
  const note = (left: JsonObject[]) =>
    textBlock(`[${left.length} more ${left.every(isFile) ? "files" : "blocks"} truncated]`);
  const least = overhead + MIN_DATA_BYTES;
  // A note takes room only if some block may have to go.
  const allKept =
    total <= maxBytes || (!counted.some(isFile) && shares(sizes, maxBytes, least).length === sizes.length);
  const room = maxBytes - (allKept ? 0 : sizeOf(note(counted)) + 1);
  const allowed = new Map(shares(sizes, room, allKept ? least : least * 2).map((share, at) => [counted[at], share]));
  const dropped: JsonObject[] = [];
  const kept = blocks.flatMap((block) => {
    const [text, share = -1] = [textOf(block), allowed.get(block)];
    if (isMedia(block) || sizeOf(block) <= share) return [block];
    if (text !== undefined && share > overhead) return [withText(block, truncate(text, share - overhead))];
    dropped.push(block);
    return [];
  });
  return {
    blocks: dropped.length > 0 ? [...kept, note(dropped)] : kept,
    // JSON that is too deep to cut is left to the text.
    structured:
      structured && (structuredBytes <= maxBytes || parseJson(structured)) ? truncate(structured, maxBytes) : undefined,
    originalBytes: Math.max(total - overhead * counted.length, structuredBytes),
  };
}
