import { type JsonObject, mapStrings } from "../core/json.ts";
import { type Finding, scan } from "./injection.ts";

const WITHHELD = "[Withheld: this text looked like a prompt injection]";

/** A tool's definition goes into every prompt, so text in it that looks like an injection is taken out. */
export function screenDefinition<Definition extends JsonObject>(definition: Definition, known: Map<string, Finding[]>) {
  const findings = new Set<Finding>();
  const screened = mapStrings(definition, (text, key) => {
    // The tools of one document repeat many of their texts.
    const found = known.get(text) ?? scan(text);
    known.set(text, found);
    for (const finding of found) findings.add(finding);
    return found.length > 0 && key !== "name" ? WITHHELD : text;
  });
  return { definition: findings.size > 0 ? screened : definition, findings: [...findings] };
}
