import type { IncomingHttpHeaders } from "node:http";
import { type Progress, Server } from "@modelcontextprotocol/server";
import type { JsonObject } from "../core/json.ts";
import { CallerLeft } from "../core/refusal.ts";
import { VERSION } from "../core/version.ts";
import { rewritesResult } from "../guards/rules.ts";
import type { Caller } from "../tasks/caller.ts";
import type { Bundle } from "../upstreams/tools/settings.ts";
import { type ServedTool, ToolCall } from "../upstreams/tools/tool-call.ts";
import type { McpSessions } from "./mcp-sessions.ts";
import { namingOf } from "./naming.ts";
import { asRefusal } from "./refusals.ts";
import type { Services } from "./services.ts";

export interface McpExchange {
  caller: Caller;
  headers: IncomingHttpHeaders;
  signal: AbortSignal;
  session?: string;
  bundle?: Bundle;
  /** By request id, with the digits that the SDK would round away. */
  args: ReadonlyMap<unknown, JsonObject>;
}

/** The MCP server for one HTTP request. It has two handlers however many tools there are, so it is cheap to make. */
export function mcpServer(services: Services, sessions: McpSessions, exchange: McpExchange): Server {
  const { dispatcher, toolbox, guards } = services;
  const { caller, bundle } = exchange;
  const server = new Server({ name: "taskgate", version: VERSION }, { capabilities: { tools: { listChanged: true } } });

  server.setRequestHandler("tools/list", async () => ({ tools: await toolbox.list(caller.key, bundle) }));

  server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
    const controller = new AbortController();
    const abort = () => controller.abort(new CallerLeft());
    for (const signal of [mcpReq.signal, exchange.signal]) {
      if (signal.aborted) abort();
      else signal.addEventListener("abort", abort);
    }
    // Closing aborts this handler and ends the stream with no response, as the protocol asks.
    const untrack = exchange.session && sessions.track(exchange.session, mcpReq.id, () => void server.close());
    const progressToken = mcpReq._meta?.progressToken;
    let tool: ServedTool | undefined;
    const report = ({ progress, total, message: words }: Progress) => {
      // Its words would go around the tool's guards.
      const message = words && tool && !rewritesResult(tool.settings) ? guards.stripCredentials(words) : undefined;
      const params = { progress, total, message, progressToken };
      mcpReq.notify({ method: "notifications/progress", params }).catch(() => {});
    };

    try {
      const naming = namingOf(exchange.headers, mcpReq._meta);
      const entry = { caller, naming, signal: controller.signal };
      const onProgress = progressToken === undefined ? undefined : report;
      const result = await dispatcher.call(entry, async (signal) => {
        tool = await toolbox.find(params.name, signal, bundle);
        return new ToolCall(tool, exchange.args.get(mcpReq.id) ?? {}, onProgress);
      });
      return server.projectCallToolResult(result, tool?.listed.outputSchema);
    } catch (error) {
      const { message, code } = asRefusal(error, services.log);
      return { isError: true, content: [{ type: "text", text: message }], _meta: { "taskgate/code": code } };
    } finally {
      if (untrack) untrack();
    }
  });

  return server;
}
