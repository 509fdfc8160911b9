import type { FastifyInstance } from "fastify";
import { writeExact } from "../../core/exact-json.ts";
import { refuseWatchers } from "../../tasks/caller.ts";
import { ToolCall } from "../../upstreams/tools/tool-call.ts";
import { openExchange } from "../exchange.ts";
import type { Services } from "../services.ts";

export function toolRoutes(app: FastifyInstance, services: Services): void {
  const { dispatcher, toolbox } = services;

  app.get("/v1/tools", async (request, reply) => {
    const { caller } = await openExchange(services, request, reply);
    refuseWatchers(caller);
    return { tools: await toolbox.list(caller.key) };
  });

  app.post<{ Params: { name: string } }>("/v1/tools/:name", async (request, reply) => {
    const exchange = await openExchange(services, request, reply);
    const result = await dispatcher.call(exchange, async (signal) => {
      const args = (await exchange.body()).exactFields;
      return new ToolCall(await toolbox.find(request.params.name, signal), args);
    });
    return reply.type("application/json").send(writeExact(result));
  });
}
