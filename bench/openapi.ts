// Loads each OpenAPI document in a folder, calls every tool with generated arguments, and judges what arrives.
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { Ajv2020 } from "ajv/dist/2020.js";
import { parse } from "yaml";
import { startGateway } from "../src/cli/gateway.ts";
import { table } from "../src/cli/table.ts";
import { parseConfig } from "../src/config/load.ts";
import { asObject } from "../src/core/json.ts";
import { serveOnLoopback } from "../src/demo/loopback.ts";
import { createLog } from "../src/telemetry/log.ts";
import type { RestSource } from "../src/upstreams/rest/backend.ts";
import { Judge, type Received } from "./openapi/agree.ts";
import { generate } from "./openapi/generate.ts";

const CALLS_PER_TOOL = 5;
const SEEDS = 60;

const [folder] = process.argv.slice(2);
if (!folder) throw new Error("Usage: npm run bench:openapi -- FOLDER");

let received: Received = { method: "", url: "", headers: {}, body: Buffer.alloc(0) };
const backend = await serveOnLoopback(async (request, response) => {
  const { method = "", url = "", headers } = request;
  received = { method, url, headers: headers as Received["headers"], body: await buffer(request) };
  response.end();
});
const metaChecker = new Ajv2020();
const scratch = mkdtempSync(join(tmpdir(), "taskgate-"));
const rows = [["document", "operations", "compiling", "load ms", "called", "calls", "refused", "disagreeing"]];

for (const name of readdirSync(folder)) {
  const bytes = readFileSync(join(folder, name));
  const text = String(name.endsWith(".gz") ? gunzipSync(bytes) : bytes);
  writeFileSync(join(scratch, "document"), text);
  const settings = {
    listen: 0,
    store: "sqlite::memory:",
    allowNetworks: ["127.0.0.1"],
    keys: { bench: { secret: "bench", account: "bench" } },
    servers: { api: { openapi: "document", url: backend.url } },
  };
  const began = performance.now();
  const config = await parseConfig(JSON.stringify(settings), join(scratch, "bench.yaml"), {});
  const loadMs = Math.round(performance.now() - began);
  const { operations, skipped } = (config.servers[0] as { source: RestSource }).source.catalog;
  const gateway = await startGateway(config, createLog("error"));
  const judge = new Judge(text.startsWith("{") ? JSON.parse(text) : parse(text));
  const counts = { compiling: 0, called: 0, calls: 0, refused: 0, disagreeing: 0 };

  for (const operation of operations) {
    const { inputSchema, name: tool } = operation.tool;
    const fits = new Ajv2020({ strict: false, validateFormats: false, validateSchema: false, meta: false }).compile(
      inputSchema,
    );
    counts.compiling += Number(metaChecker.validateSchema(inputSchema));
    const guesses = Array.from({ length: SEEDS }, (_, seed) => asObject(generate(inputSchema, seed * 7919 + 1)));
    const fitting = guesses.filter((args) => fits(args)).slice(0, CALLS_PER_TOOL);
    counts.called += Number(fitting.length > 0);
    for (const args of fitting) {
      const request = { method: "POST", headers: { "x-api-key": "bench" }, body: JSON.stringify(args) };
      const response = await fetch(`${gateway.url}/v1/tools/api__${tool}`, request);
      const answer = await response.text();
      const fault = response.ok ? await judge.fault(operation, args, received) : answer;
      counts.calls++;
      if (!fault) continue;
      counts[response.ok ? "disagreeing" : "refused"]++;
      console.error(`${name} ${tool}: ${fault} for ${JSON.stringify(args).slice(0, 300)}`);
    }
  }
  const { compiling, ...rest } = counts;
  rows.push([name, operations.length + skipped.length, compiling, loadMs, ...Object.values(rest)].map(String));
  await gateway.close();
}

console.log(table(rows));
await backend.close();
rmSync(scratch, { recursive: true });
