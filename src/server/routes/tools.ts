import type { CallToolResult } from "@modelcontextprotocol/server";
import type { FastifyInstance } from "fastify";
import type { JsonObject } from "../../core/json.ts";
import type { Entry } from "../../dispatch/chain.ts";
import { checkDocumentSize } from "../../guards/document-size.ts";
import { refuseWatchers } from "../../tasks/caller.ts";
import type { CallOptions } from "../../upstreams/mcp/session.ts";
import { ToolCall } from "../../upstreams/mcp/tool-call.ts";
import { openExchange } from "../exchange.ts";
import type { Services } from "../services.ts";

/** A tool call, the same on every route. */
export async function callTool(
  { dispatcher, toolbox, config }: Services,
  entry: Entry,
  name: string,
  args: JsonObject,
  onProgress?: CallOptions["onProgress"],
): Promise<CallToolResult> {
  const result = await dispatcher.call(
    entry,
    async () => new ToolCall(await toolbox.find(name, entry.signal), args, onProgress),
  );
  checkDocumentSize(name, result, config().limits.size.maxDocumentChars);
  return result;
}

export function toolRoutes(app: FastifyInstance, services: Services): void {
  app.get("/v1/tools", async (request, reply) => {
    refuseWatchers((await openExchange(services, request, reply)).caller);
    return { tools: await services.toolbox.list() };
  });

  app.post<{ Params: { name: string } }>("/v1/tools/:name", async (request, reply) => {
    const exchange = await openExchange(services, request, reply);
    return callTool(services, exchange, request.params.name, (await exchange.body()).fields);
  });
}
