import type { WriteStream } from "node:tty";
import { formatUsd, fromUsd } from "../../core/money.ts";
import type { TaskRecord } from "../../core/task-record.ts";
import { formatDuration } from "../../core/time.ts";

/** What a task has used of each limit, on one line. */
export function usageLine({ limits, ...task }: TaskRecord): string {
  const against = (used: number, limit: number | undefined, show: (value: number) => string = String) =>
    limit === undefined ? show(used) : `${show(used)} of ${show(limit)}`;
  return [
    against(task.estimated_cost, limits.maxEstimatedCostUsd, (usd) => formatUsd(fromUsd(usd))),
    `model calls: ${against(task.model_calls, limits.maxModelCalls)}`,
    `tool calls: ${against(task.tool_calls, limits.maxToolCalls)}`,
    against(task.elapsed_time, limits.maxDurationMs, formatDuration),
  ].join(" · ");
}

const [SAVE, RESTORE, CSI] = ["\x1b7", "\x1b8", "\x1b["];

/** A status line on a terminal's last row, which is kept out of scrolling so that the child's output stays whole. */
export class Meter {
  #rows = 0;

  constructor(private readonly terminal: WriteStream) {}

  show(task: TaskRecord): void {
    const { isTTY, rows, columns } = this.terminal;
    if (!isTTY || process.env.TERM === "dumb" || !(rows > 2)) return;
    // Down a row and back, so that the cursor is not on the row about to be taken.
    if (rows !== this.#rows) this.terminal.write(`\x1bD${CSI}A`);
    this.#rows = rows;
    const line = ` taskgate  ${usageLine(task)} ${task.stop_reason ?? ""}`.slice(0, columns).padEnd(columns);
    this.terminal.write(`${SAVE}${CSI}1;${rows - 1}r${CSI}${rows};1H${CSI}7m${line}${CSI}0m${RESTORE}`);
  }

  hide(): void {
    if (this.#rows > 0) this.terminal.write(`${SAVE}${CSI}r${CSI}${this.#rows};1H${CSI}2K${RESTORE}`);
  }
}
