import { clearScreenDown, moveCursor } from "node:readline";
import { type Task, toolCalls } from "../budget/task.ts";
import { parseConfig } from "../config/load.ts";
import { newSecret } from "../core/ids.ts";
import type { TaskLimits } from "../core/limits.ts";
import { formatUsd, fromUsd } from "../core/money.ts";
import { research } from "../demo/agent.ts";
import { startUpstreams } from "../demo/upstreams.ts";
import { createLog } from "../telemetry/log.ts";
import { startGateway } from "./gateway.ts";
import { table } from "./table.ts";

const LIMIT_USD = 0.3;

/** Nothing else would end the run without limits. */
const PATIENCE_ROUNDS = 40;

interface Lane {
  task?: Task;
  billedUsd: number;
  ending?: string;
}

export async function demo(): Promise<void> {
  console.log("A research agent that never has enough sources, run twice on a simulated model and search tool.\n");
  const free: Lane = { billedUsd: 0 };
  const limited: Lane = { billedUsd: 0 };
  const screen = new Screen(() => comparison([free, limited]));
  await runLane(free, {}, screen);
  await runLane(limited, { maxEstimatedCostUsd: LIMIT_USD }, screen);
  screen.finish();
  console.log(`\nWithout limits it ran until the demo cancelled it, after ${PATIENCE_ROUNDS} rounds.`);
  console.log(`With one, its last affordable call was made to answer:\n\n  ${limited.ending}\n`);
  console.log(`Try it on an agent of your own:  taskgate run --max-cost ${LIMIT_USD.toFixed(2)} -- python agent.py`);
}

async function runLane(lane: Lane, limits: TaskLimits, screen: Screen): Promise<void> {
  const upstreams = await startUpstreams();
  const keys = { demo: { secret: newSecret("tg_key"), account: "demo" } };
  const file = JSON.stringify({ ...upstreams.settings, keys, listen: "127.0.0.1:0", store: "sqlite::memory:" });
  const gateway = await startGateway(await parseConfig(file, "demo.yaml", {}), createLog("warn"));
  try {
    const { task, token } = await gateway.tasks.create({ account: "demo", keyName: "demo", type: "research", limits });
    const look = async () => {
      lane.task = await gateway.ledger.task(task.key);
      lane.billedUsd = upstreams.billedUsd();
      screen.update();
    };
    let rounds = 0;
    lane.ending = await research(gateway.url, token, async () => {
      if (++rounds === PATIENCE_ROUNDS) await gateway.tasks.end(task, { reason: "user_cancelled" });
      await look();
    });
    await look();
  } finally {
    await gateway.close();
    await upstreams.close();
  }
}

function comparison(lanes: Lane[]): string {
  const row = (name: string, cell: (task: Task, lane: Lane) => string | number) => [
    name,
    ...lanes.map((lane) => (lane.task ? cell(lane.task, lane).toLocaleString("en-US") : "")),
  ];
  return table([
    ["", "Without limits", `With a limit of ${formatUsd(fromUsd(LIMIT_USD))}`],
    row("Model calls", (task) => task.modelCalls),
    row("Tool calls", toolCalls),
    row("Tokens", (task) => task.inputTokens + task.outputTokens),
    row("Taskgate's ledger", (task) => formatUsd(task.spent)),
    row("The providers' bill", (_, lane) => formatUsd(fromUsd(lane.billedUsd))),
    row("Ended as", (task) => task.stopReason ?? "running"),
  ]);
}

/** Redraws in place on a terminal, and elsewhere prints only the end. */
class Screen {
  #lines = 0;

  constructor(private readonly draw: () => string) {}

  update(): void {
    if (!process.stdout.isTTY) return;
    const text = this.draw();
    moveCursor(process.stdout, 0, -this.#lines);
    clearScreenDown(process.stdout);
    console.log(text);
    this.#lines = text.split("\n").length;
  }

  finish(): void {
    if (!process.stdout.isTTY) console.log(this.draw());
  }
}
