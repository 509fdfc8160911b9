// How much of a money limit a task gets to use before it is stopped. docs/budgets.md reports the result.
import Anthropic from "@anthropic-ai/sdk";
import { startGateway } from "../src/cli/gateway.ts";
import { table } from "../src/cli/table.ts";
import { parseConfig } from "../src/config/load.ts";
import { serveOnLoopback } from "../src/demo/loopback.ts";
import { SimulatedProvider } from "../src/demo/provider/simulated-provider.ts";
import { createLog } from "../src/telemetry/log.ts";

const model = "claude-sonnet-4-6";
const text = (tokens: number) => " word".repeat(Math.round(tokens / 1.15));

/** Runs workers until each is refused, and gives the share of the limit that the provider billed. */
async function share(limitUsd: number, workers: number, work: (client: Anthropic) => Promise<never>): Promise<string> {
  const provider = new SimulatedProvider({ key: "simulated", model: () => ({ outputTokens: 200 }), latencyMs: 5 });
  const upstream = await serveOnLoopback((request, response) => void provider.handle(request, response));
  const settings = {
    listen: "127.0.0.1:0",
    store: "sqlite::memory:",
    allowNetworks: ["127.0.0.1"],
    keys: { bench: { secret: "bench", account: "bench" } },
    providers: { simulated: { api: "anthropic", url: upstream.url, key: "simulated" } },
    limits: { task: { maxEstimatedCostUsd: limitUsd } },
  };
  const gateway = await startGateway(await parseConfig(JSON.stringify(settings), "bench.yaml", {}), createLog("warn"));
  const defaultHeaders = { "x-task-id": "bench" };
  const client = new Anthropic({ baseURL: gateway.url, apiKey: "bench", authToken: null, defaultHeaders });
  const untilRefused = () =>
    work(client).catch((error) => {
      if (!(error instanceof Anthropic.APIError) || error.status !== 402) throw error;
    });
  await Promise.all(Array.from({ length: workers }, untilRefused));
  await gateway.close();
  await upstream.close();
  return `${((100 * provider.accounts.usd) / limitUsd).toFixed(0)}% (${provider.calls} calls)`;
}

async function shortCalls(client: Anthropic): Promise<never> {
  for (;;) await client.messages.create({ model, max_tokens: 1024, messages: [{ role: "user", content: text(50) }] });
}

const cachedSession = (contextTokens: number) => async (client: Anthropic) => {
  const messages: Anthropic.MessageParam[] = [{ role: "user", content: text(contextTokens) }];
  for (;;) {
    const reply = await client.messages.create({
      model,
      max_tokens: 4096,
      messages,
      cache_control: { type: "ephemeral" },
    });
    messages.push({ role: "assistant", content: reply.content }, { role: "user", content: text(500) });
  }
};

const LIMITS = [0.3, 1, 5];
const rows = [["Work", ...LIMITS.map((usd) => `$${usd.toFixed(2)}`)]];
for (const [name, workers, work] of [
  ["200 workers, short calls", 200, shortCalls],
  ["Cached session from 2,000 tokens", 1, cachedSession(2000)],
  ["Cached session from 20,000 tokens", 1, cachedSession(20_000)],
  ["Cached session from 100,000 tokens", 1, cachedSession(100_000)],
] as const) {
  const row: string[] = [name];
  for (const usd of LIMITS) row.push(await share(usd, workers, work));
  rows.push(row);
}
console.log(table(rows));
