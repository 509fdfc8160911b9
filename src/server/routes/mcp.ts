import type { ServerResponse } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler } from "@modelcontextprotocol/server";
import type { FastifyInstance } from "fastify";
import { hasMarks, unmarkNumbers } from "../../core/exact-json.ts";
import { asObject, asObjects, type JsonObject } from "../../core/json.ts";
import { Refusal } from "../../core/refusal.ts";
import { refuseWatchers } from "../../tasks/caller.ts";
import { SILENT } from "../../telemetry/log.ts";
import { announceTask, openExchange } from "../exchange.ts";
import { type McpExchange, mcpServer } from "../mcp-server.ts";
import { McpSessions } from "../mcp-sessions.ts";
import { namingOf } from "../naming.ts";
import type { Services } from "../services.ts";

export function mcpRoutes(app: FastifyInstance, services: Services): void {
  const sessions = new McpSessions();
  const handler = createMcpHandler(
    ({ authInfo }) => mcpServer(services, sessions, authInfo?.extra?.exchange as McpExchange),
    { logger: SILENT, maxSubscriptions: 100_000 },
  );
  const serve = toNodeHandler(handler);
  services.toolbox.on("changed", () => {
    handler.notify.toolsChanged();
    sessions.toolsChanged();
  });
  app.addHook("preClose", () => handler.close());

  app.route<{ Params: { bundle?: string } }>({
    url: "/mcp/:bundle?",
    method: ["POST", "GET", "DELETE"],
    exposeHeadRoute: false,
    async handler(request, reply) {
      const { headers, method } = request;
      const opened = await openExchange(services, request, reply);
      const { caller, signal } = opened;
      refuseWatchers(caller);
      const bundle = request.params.bundle ? services.toolbox.bundle(request.params.bundle) : undefined;
      const session = headers["mcp-session-id"]?.toString();
      if (session) sessions.verify(session, caller);
      if (session && method === "GET") return sessions.listen(session, reply.hijack().raw);
      if (session && method === "DELETE") {
        sessions.end(session);
        return reply.code(200).send();
      }

      const json = method === "POST" ? await opened.body() : undefined;
      const body = json?.value;
      if (Array.isArray(body) && body.length > 100) {
        throw new Refusal("too_large", `The batch has ${body.length} messages, and the limit is 100. Split it.`);
      }
      const args = new Map<unknown, JsonObject>();
      for (const message of asObjects([json?.exact].flat())) {
        const params = asObject(message.params);
        if (message.method === "initialize") reply.raw.setHeader("mcp-session-id", sessions.open(caller));
        if (message.method === "notifications/cancelled" && session) sessions.cancel(session, params.requestId);
        if (message.method === "tools/call") {
          if (args.has(message.id))
            throw new Refusal("invalid_request", "Two calls in the batch have one id. Give each its own.");
          args.set(message.id, asObject(params.arguments));
          announceTask(reply.raw, opened, namingOf(headers, asObject(params._meta)));
        }
      }
      const exchange: McpExchange = { caller, headers, signal, session, bundle, args };
      // `auth` is the one thing that the SDK carries from a request to the server made for it.
      const auth = { token: "", clientId: caller.key.name, scopes: [], extra: { exchange } };
      await serve(Object.assign(request.raw, { auth }), unmarking(reply.hijack().raw), body);
    },
  });
}

/** The SDK writes each message in one piece, with its large numbers still marked. */
function unmarking(response: ServerResponse): Parameters<ReturnType<typeof toNodeHandler>>[1] {
  return {
    destroyed: response.destroyed,
    on: (event, listener) => response.on(event, listener),
    writeHead: (status, headers) => response.writeHead(status, headers),
    end: () => response.end(),
    write(chunk) {
      const bytes = Buffer.from(chunk);
      return response.write(hasMarks(bytes) ? unmarkNumbers(bytes.toString()) : bytes);
    },
  };
}
