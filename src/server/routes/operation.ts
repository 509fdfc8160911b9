import type { FastifyInstance } from "fastify";
import { Refusal } from "../../core/refusal.ts";
import { authenticateAdmin } from "../authenticate.ts";
import type { Services } from "../services.ts";

export function operationRoutes(app: FastifyInstance, services: Services): void {
  app.get("/healthz", async () => ({ status: "ok" }));

  app.get("/readyz", async (_request, reply) => {
    const ready = services.ready();
    return reply.code(ready ? 200 : 503).send({ status: ready ? "ok" : "unavailable" });
  });

  app.get<{ Params: { name: string } }>("/admin/api/servers/:name", async (request) => {
    authenticateAdmin(services, request.headers);
    const connection = services.toolbox.connection(request.params.name);
    if (!connection) throw new Refusal("not_found", "There is no server of that name under servers.");
    const { name, status, problem = null, tools } = connection;
    return { name, status, error: problem, tools: [...tools.keys()].map((tool) => ({ name: tool })) };
  });
}
