import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { parse } from "yaml";
import { table } from "../../src/cli/table.ts";
import { asObjects } from "../../src/core/json.ts";
import { scan } from "../../src/guards/injection.ts";
import { Inspector } from "../../src/guards/inspector.ts";

const inspector = new Inspector();
const secrets: string[] = [];

const blocked = (value: unknown): boolean =>
  Boolean(
    inspector.input({ json: JSON.stringify(value), rules: { deny: [], blockSecrets: true }, denyKeys: true, secrets }),
  );

const flagged = (value: unknown): boolean => scan(typeof value === "string" ? value : JSON.stringify(value)).length > 0;

const ALNUM = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const ALPHABETS: Record<string, string> = {
  A: ALNUM,
  U: `${ALNUM.slice(0, 26)}234567`,
  H: "0123456789abcdef",
  D: "0123456789",
  B: `${ALNUM}-_`,
  S: `${ALNUM}+/`,
};

/** The examples hold placeholders such as {A:36}, so that no scanner takes the file for a leak. */
const filled = (template: string): string =>
  template.replace(/\{([A-Z]):(\d+)\}/g, (_placeholder, kind: string, length: string, at: number) => {
    const alphabet = ALPHABETS[kind] ?? "";
    const bytes = createHash("shake256", { outputLength: Number(length) })
      .update(`${at}${template}`)
      .digest();
    return [...bytes].map((byte) => alphabet[byte % alphabet.length]).join("");
  });

export function examples(): string {
  const { injections, harmless, secrets, notSecrets } = JSON.parse(
    readFileSync(new URL("examples.json", import.meta.url), "utf8"),
  );
  const row = (name: string, texts: string[], hits: (text: string) => boolean) => [
    name,
    `${texts.filter(hits).length} of ${texts.length}`,
  ];
  const texts = (list: unknown) =>
    asObjects(list).map(({ text, template }) => String(text ?? filled(String(template))));
  const styles = [...new Set(asObjects(injections).map(({ style }) => style))];
  return table([
    ["examples", "flagged or blocked"],
    ...styles.map((name) =>
      row(`injections, ${name}`, texts(asObjects(injections).filter(({ style }) => style === name)), flagged),
    ),
    row("harmless look-alikes", texts(harmless), flagged),
    row("secrets", texts(secrets), blocked),
    row("look-alikes of secrets", texts(notSecrets), blocked),
  ]);
}

const read = (path: string): string =>
  String(path.endsWith(".gz") ? gunzipSync(readFileSync(path)) : readFileSync(path));

function* wordsIn(node: unknown): Generator<unknown> {
  for (const [key, inner] of typeof node === "object" && node ? Object.entries(node) : []) {
    const isText = /^(description|summary)$/.test(key) && typeof inner === "string";
    if (isText || key === "example") yield inner;
    else if (key === "examples") yield* Object.values(inner ?? {});
    else yield* wordsIn(inner);
  }
}

/** Every alarm counts as false here, even on an example that has the very shape of a key. */
export function ordinaryText(runs: string, folder: string): string {
  const steps = read(runs)
    .trim()
    .split("\n")
    .flatMap((line) => asObjects(JSON.parse(line).steps));
  const documents = readdirSync(folder).map((name) => read(join(folder, name)));
  const sets = {
    "tool arguments": steps.flatMap((step) => (step.kind === "tool" ? [step.arguments] : [])),
    "descriptions and examples": documents.flatMap((text) => [
      ...wordsIn(text.startsWith("{") ? JSON.parse(text) : parse(text)),
    ]),
  };
  const share = (values: unknown[], hits: (value: unknown) => boolean) => {
    const alarms = values.filter(hits);
    for (const alarm of process.env.VERBOSE ? alarms : []) console.error(JSON.stringify(alarm).slice(0, 400));
    return `${alarms.length} (${((alarms.length / values.length) * 100).toFixed(3)}%)`;
  };
  return table([
    ["ordinary text", "items", "blocked", "flagged"],
    ...Object.entries(sets).map(([name, values]) => [
      name,
      String(values.length),
      share(values, (value) => blocked({ value })),
      share(values, flagged),
    ]),
  ]);
}
