import type { Tool } from "@modelcontextprotocol/client";
import type { JsonObject } from "../../core/json.ts";
import { at } from "../../resilience/pool.ts";
import type { Backend, Condition, Invocation } from "../tools/backend.ts";
import type { Connection } from "./connection.ts";

/** An MCP server, with one connection for each of its targets. It checks its own arguments. */
export class McpBackend implements Backend {
  readonly started: Promise<unknown>;

  constructor(private readonly connections: Connection[]) {
    const listed = connections.map(({ started }) => started.then(() => this.tools.size > 0 || Promise.reject()));
    this.started = Promise.any(listed).catch(() => {});
  }

  /** The first target that has listed any speaks for all. */
  get tools(): ReadonlyMap<string, Tool> {
    return this.connections.find(({ tools }) => tools.size > 0)?.tools ?? new Map();
  }

  async discover(): Promise<void> {
    await Promise.any(this.connections.map((connection) => connection.session())).catch(({ errors }) => {
      throw errors[0];
    });
  }

  prepare(name: string, args: JsonObject): Invocation {
    const tool = this.tools.get(name) ?? { name, inputSchema: { type: "object" } };
    return (target, options) => at(this.connections, target).call(tool, args, options);
  }

  condition(): Condition {
    const statuses = this.connections.map(({ status }) => status);
    return {
      status: (["up", "starting"] as const).find((status) => statuses.includes(status)) ?? "down",
      problem: this.connections.find(({ problem }) => problem)?.problem,
    };
  }
}
