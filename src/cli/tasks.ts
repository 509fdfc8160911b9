import { existsSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import type { Ledger, TaskQuery } from "../budget/ledger.ts";
import { loadStoreSettings } from "../config/load.ts";
import { isPostgres } from "../config/scalars.ts";
import { formatUsd, fromUsd } from "../core/money.ts";
import type { TaskRecord } from "../core/task-record.ts";
import { formatDuration } from "../core/time.ts";
import { taskRecord } from "../tasks/records.ts";
import { causeOf } from "../telemetry/log.ts";
import { openLedger } from "./store.ts";
import { csvLine, table } from "./table.ts";

export interface TasksOptions extends Pick<TaskQuery, "account" | "type" | "status"> {
  config: string;
  json?: boolean;
  csv?: boolean;
  limit?: number;
}

const TABLE_ROWS = 50;
const PAGE_ROWS = 500;

const CSV_COLUMNS = [
  "task_id",
  "account_id",
  "type",
  "parent_id",
  "status",
  "stop_reason",
  "created_at",
  "elapsed_time",
  "model_calls",
  "tool_calls",
  "input_tokens",
  "output_tokens",
  "estimated_cost",
  "reserved_cost",
] as const;

type Records = AsyncIterable<TaskRecord>;

/** Reads the store itself, so it works whether or not a gateway is running. */
export async function tasks({ config, json, csv, limit, ...filter }: TasksOptions): Promise<void> {
  const { store } = await loadStoreSettings(config, process.env);
  const ledger = await openLedger(isPostgres(store) || existsSync(store) ? store : ":memory:");
  const most = limit ?? (json || csv ? Infinity : TABLE_ROWS);
  const records = newestFirst(ledger, { ...filter, limit: most });
  try {
    await pipeline(json ? asJson(records) : csv ? asCsv(records) : asTable(records, most), process.stdout);
  } catch (error) {
    // As in `taskgate tasks | head`.
    if (causeOf(error) !== "EPIPE") throw error;
  } finally {
    await ledger.close();
  }
}

async function* newestFirst(ledger: Ledger, query: TaskQuery): Records {
  let after: string | undefined;
  for (let left = query.limit; left > 0; left -= PAGE_ROWS) {
    const page = await ledger.tasks({ ...query, after, limit: Math.min(left, PAGE_ROWS) });
    yield* page.map((task) => taskRecord(task, ledger.now()));
    if (page.length < PAGE_ROWS) return;
    after = page.at(-1)?.key;
  }
}

async function* asJson(records: Records) {
  let separator = "";
  yield "[";
  for await (const record of records) {
    yield `${separator}\n${JSON.stringify(record)}`;
    separator = ",";
  }
  yield "\n]\n";
}

async function* asCsv(records: Records) {
  yield csvLine([...CSV_COLUMNS, "partial"]);
  for await (const record of records)
    yield csvLine([...CSV_COLUMNS.map((name) => record[name]), record.result.partial]);
}

async function* asTable(records: Records, most: number) {
  const rows: string[][] = [];
  for await (const task of records) {
    rows.push([
      task.task_id,
      task.account_id,
      task.type,
      task.stop_reason ?? task.status,
      String(task.model_calls),
      String(task.tool_calls),
      formatDuration(task.elapsed_time),
      formatUsd(fromUsd(task.estimated_cost)),
    ]);
  }
  const head = ["TASK", "ACCOUNT", "TYPE", "STATE", "MODEL CALLS", "TOOL CALLS", "TIME", "COST"];
  yield rows.length === 0 ? "No tasks.\n" : `${table([head, ...rows])}\n`;
  if (rows.length === most) yield `These are the newest ${most}. Use --limit for more.\n`;
}
