import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { serve, writeConfig } from "./support/cli.ts";
import { GPT, scratchFolder, settingsFor } from "./support/gateway.ts";
import { ERAS, httpServer, mcpClient, stdioServer, textOf } from "./support/mcp.ts";
import { chatDelta, json, scriptedProvider, stream } from "./support/provider.ts";

const MARKER = "zq7marker";

test("a marker in prompts, arguments, results and keys reaches no log and no file of the store", async () => {
  const provider = await scriptedProvider((response, { body }) => {
    if (body.stream) return stream(response, [chatDelta(MARKER), `{"broken ${MARKER}`]).end();
    if (body.user) return json(response, { error: { message: MARKER } }, 500);
    const output = [{ id: "item_1", type: "function_call", name: MARKER, arguments: MARKER }];
    return json(response, { id: "resp_1", output, usage: { input_tokens: 1, output_tokens: 1 } });
  });
  const angry = await scriptedProvider((response) => json(response, { error: MARKER }, 500));
  const folder = scratchFolder();
  const settings = settingsFor(provider, {
    adminKey: "${SECRET}-admin",
    keys: { acme: { secret: "${SECRET}-key", account: "acme" } },
    providerSettings: { key: "${SECRET}-provider" },
    servers: {
      kit: stdioServer({ TOKEN: "${SECRET}" }),
      web: { mcp: (await httpServer()).url, headers: { authorization: "${SECRET}" } },
      angry: { mcp: `${angry.url}/\${SECRET}?key=\${SECRET}` },
    },
  });
  writeConfig(folder, settings);
  const gateway = await serve(folder, { SECRET: MARKER });
  const created = await gateway.post("/v1/tasks", {}, `${MARKER}-key`, { "idempotency-key": MARKER });
  const { token, watch_token, task_id } = created.body;
  const messages = [{ role: "user", content: MARKER }];

  expect((await gateway.chat(token, { messages, stream: true })).text).toContain(MARKER);
  expect((await gateway.message(token, { messages, user: MARKER })).status).toBe(500);
  expect((await gateway.post("/v1/responses", { model: GPT, input: MARKER }, token)).status).toBe(200);
  expect((await gateway.post(`/v1/messages?${MARKER}`, `{"${MARKER}`, token)).status).toBe(400);
  expect((await gateway.chat(`${MARKER}-wrong`, { messages })).status).toBe(401);
  expect((await gateway.post("/v1/tools/angry__a", { value: MARKER }, token)).text).not.toContain(MARKER);
  for (const era of ERAS) {
    const client = await mcpClient(gateway, era, { key: token });
    for (const name of ["kit__echo", "kit__fail", "kit__reject", "web__echo", "web__reject"]) {
      expect(textOf(await client.callTool({ name, arguments: { value: `${MARKER}-value` } }))).toContain("-value");
    }
    await client.callTool({ name: "kit__crash", arguments: { value: MARKER } });
  }
  writeConfig(folder, { ...settings, listen: `${MARKER} typo` });
  await expect.poll(() => gateway.run.stderr).toContain("configuration rejected");

  // Killed outright, so that the write-ahead log is still there to be read.
  gateway.run.child.kill("SIGKILL");
  const { stdout, stderr } = await gateway.run.done;
  const files = readdirSync(folder).filter((name) => name.startsWith("taskgate.db"));
  const store = files.map((name) => readFileSync(join(folder, name), "latin1")).join("");
  expect(store).toContain(task_id);
  expect(stderr).toContain("MCP server is down");
  for (const secret of [MARKER, token, watch_token]) expect((stdout + stderr + store).includes(secret)).toBe(false);
});
