import { isObject, type JsonObject } from "../core/json.ts";
import { type Finding, scan } from "./injection.ts";

const WITHHELD = "[Withheld: this text looked like a prompt injection]";

/** A tool's definition goes into every prompt, so text in it that looks like an injection is taken out. */
export function screenDefinition<Definition extends JsonObject>(definition: Definition, known: Map<string, Finding[]>) {
  const findings = new Set<Finding>();
  function isSuspect(text: string): boolean {
    // A name or an enum's value, such as ignore_previous_rules, is one that the model must be able to write.
    if (/^[\w.-]{0,40}$/.test(text)) return false;
    // The tools of one document repeat many of their texts.
    const found = known.get(text) ?? scan(text);
    known.set(text, found);
    for (const finding of found) findings.add(finding);
    return found.length > 0;
  }
  function screened(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(screened);
    if (!isObject(value)) return typeof value === "string" && isSuspect(value) ? WITHHELD : value;
    return Object.fromEntries(
      Object.entries(value).flatMap(([key, inner]) => (isSuspect(key) ? [] : [[key, screened(inner)]])),
    );
  }
  const copy = screened(definition) as Definition;
  return { definition: findings.size > 0 ? copy : definition, findings: [...findings] };
}
