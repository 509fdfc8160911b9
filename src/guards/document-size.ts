import { asObject, asObjects, asText, type JsonObject } from "../core/json.ts";
import { tooLarge } from "../core/refusal.ts";

function characters(text: string): number {
  let count = 0;
  for (const _ of text) count++;
  return count;
}

/** Refuses a tool result with more text than `limit`. Images, audio and binary files are not text. */
export function checkDocumentSize(tool: string, result: JsonObject, limit: number | undefined): void {
  if (limit === undefined) return;
  const text = asObjects(result.content)
    .map((block) => asText(block.text) + asText(asObject(block.resource).text))
    .join("");
  // The two forms usually say the same, and a client gives its model one of them.
  const forms = [text, JSON.stringify(result.structuredContent) ?? ""];
  const size = Math.max(...forms.map((form) => (form.length > limit ? characters(form) : 0)));
  if (size <= limit) return;
  const fix = "Ask for a smaller part, or raise limits.size.maxDocumentChars.";
  throw tooLarge(`The result of ${tool} is too large: it has`, size, "characters", limit, fix);
}
