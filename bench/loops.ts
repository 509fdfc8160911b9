// Plays past runs through the default loop rules, and counts those that they would have stopped.
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { createGunzip } from "node:zlib";
import { ERROR_RESULT } from "../src/budget/repeats.ts";
import { newTask } from "../src/budget/task.ts";
import { afterTool, EMPTY_TRAIL } from "../src/budget/trail.ts";
import { table } from "../src/cli/table.ts";
import { parseConfig } from "../src/config/load.ts";
import { asObjects, canonical, type JsonObject } from "../src/core/json.ts";

const [file] = process.argv.slice(2);
if (!file) throw new Error("Usage: npm run bench:loops -- RUNS.jsonl.gz");
const rules = (await parseConfig("", "bench.yaml", {})).limits.stopping.repeats;

/** The runs have no times, so each step follows the last without a wait. */
function isStopped(steps: JsonObject[]): boolean {
  let task = newTask({ key: "", id: "", account: "", type: "", limits: {}, idleMs: 0 }, undefined, 0);
  let trail = EMPTY_TRAIL;
  for (const [now, { kind, name, arguments: args, result, error }] of steps.entries()) {
    if (kind === "user") task = { ...task, prompt: String(now) };
    if (kind !== "tool") continue;
    const action = { tool: String(name), call: canonical([name, args]), result: error ? ERROR_RESULT : String(result) };
    const after = afterTool(trail, task, { ...action, startedAt: now, polling: false, counted: false }, rules, now);
    if (after.verdict.verdict === "stop") return true;
    trail = after.trail;
  }
  return false;
}

const outcomes: { source: string; success: boolean; stopped: boolean }[] = [];
for await (const line of createInterface(createReadStream(file).pipe(createGunzip()))) {
  const { source, success, steps } = JSON.parse(line);
  outcomes.push({ source, success, stopped: isStopped(asObjects(steps)) });
}

const row = (name: string, runs: typeof outcomes) => [
  name,
  ...[true, false].map((success) => {
    const all = runs.filter((run) => run.success === success);
    const stopped = all.filter((run) => run.stopped).length;
    return `${stopped} of ${all.length} (${((stopped / all.length) * 100).toFixed(2)}%)`;
  }),
];
const sources = [...new Set(outcomes.map(({ source }) => source))];
const rows = sources.map((name) =>
  row(
    name,
    outcomes.filter(({ source }) => source === name),
  ),
);
console.log(table([["source", "successful runs stopped", "failed runs stopped"], ...rows, row("all", outcomes)]));
