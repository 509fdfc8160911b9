import type { JsonObject } from "../core/json.ts";
import { type Content, isMedia, textBlock, textOf, withText } from "./blocks.ts";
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

  const note = (count: number) => textBlock(`[${count} more blocks truncated]`);
  const lone = counted.length === 1 && textOf(counted[0] ?? {}) !== undefined;
  const left = maxBytes - (lone || total <= maxBytes ? 0 : sizeOf(note(counted.length)));
  const allowed = new Map(shares(sizes, left, overhead + MIN_DATA_BYTES * 4).map((share, at) => [counted[at], share]));
  const kept = blocks.flatMap((block) => {
    const [text, share = -1] = [textOf(block), allowed.get(block)];
    if (isMedia(block) || sizeOf(block) <= share) return [block];
    return text === undefined || share <= overhead ? [] : [withText(block, truncate(text, share - overhead))];
  });
  return {
    blocks: kept.length < blocks.length ? [...kept, note(blocks.length - kept.length)] : kept,
    structured: structured && truncate(structured, maxBytes),
    originalBytes: Math.max(total - overhead * counted.length, structuredBytes),
  };
}
