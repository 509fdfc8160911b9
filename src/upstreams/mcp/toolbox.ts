import { EventEmitter } from "node:events";
import { isDeepStrictEqual } from "node:util";
import type { Tool } from "@modelcontextprotocol/client";
import { Refusal } from "../../core/refusal.ts";
import { unlessAborted } from "../../resilience/watchdog.ts";
import type { Log } from "../../telemetry/log.ts";
import { type Dialler, NotSent } from "../dialler.ts";
import { Connection } from "./connection.ts";
import type { ServerSettings } from "./settings.ts";
import { type ServedTool, serverDown } from "./tool-call.ts";

const SEPARATOR = "__";
const DEFAULT_TIMEOUT_MS = 300_000;

function partsOf(name: string): { serverName: string; toolName: string } {
  const [serverName = "", ...rest] = name.split(SEPARATOR);
  return { serverName, toolName: rest.join(SEPARATOR) };
}

/** The tools of every configured server, under the names `<server>__<tool>`. */
export class Toolbox extends EventEmitter<{ changed: [] }> {
  #servers = new Map<string, { settings: ServerSettings; connection: Connection }>();
  #retiring: Connection[] = [];

  constructor(
    private readonly dialler: Dialler,
    private readonly log: Log,
  ) {
    super();
  }

  /** A server whose endpoint is unchanged keeps its connection. One that is replaced finishes its calls first. */
  configure(servers: ServerSettings[]): void {
    const before = this.#servers;
    const context = { dialler: this.dialler, log: this.log, toolsChanged: () => this.emit("changed") };
    this.#servers = new Map(
      servers.map((settings) => {
        const { name, endpoint } = settings;
        const kept = before.get(name)?.connection;
        if (!kept || !isDeepStrictEqual(kept.endpoint, endpoint)) {
          return [name, { settings, connection: new Connection(name, endpoint, context) }];
        }
        before.delete(name);
        return [name, { settings, connection: kept }];
      }),
    );
    const dropped = [...before.values()].map((server) => server.connection);
    for (const connection of dropped) connection.retire();
    this.#retiring = [...this.#retiring, ...dropped].filter((connection) => !connection.finished);
    if (dropped.length > 0) this.emit("changed");
  }

  connection(server: string): Connection | undefined {
    return this.#servers.get(server)?.connection;
  }

  async list(): Promise<Tool[]> {
    const connections = [...this.#servers.values()].map((server) => server.connection);
    await Promise.all(connections.map((connection) => connection.started));
    return connections.flatMap(({ name, tools }) =>
      [...tools.values()].map((tool) => ({ ...tool, name: name + SEPARATOR + tool.name })),
    );
  }

  definition(name: string): Tool | undefined {
    const { serverName, toolName } = partsOf(name);
    return this.connection(serverName)?.tools.get(toolName);
  }

  /** Waits for the tool's server if that has not listed it. */
  async find(name: string, signal: AbortSignal): Promise<ServedTool> {
    const { serverName, toolName } = partsOf(name);
    const server = this.#servers.get(serverName);
    if (server && !server.connection.tools.has(toolName)) {
      await unlessAborted(server.connection.session(), signal).catch((error) => {
        throw error instanceof NotSent ? serverDown(serverName, error.message) : error;
      });
    }
    const definition = server?.connection.tools.get(toolName);
    if (!server || !definition) {
      const message = `There is no tool ${name.slice(0, 128)}. List the tools to see their names, <server>__<tool>.`;
      throw new Refusal("not_found", message);
    }
    const { settings, connection } = server;
    const own = settings.tools.get(toolName);
    return {
      name,
      definition,
      connection,
      timeoutMs: own?.timeoutMs ?? settings.timeoutMs ?? DEFAULT_TIMEOUT_MS,
      costUsd: own?.costUsd ?? settings.costUsd ?? 0,
    };
  }

  async close(): Promise<void> {
    this.configure([]);
    await Promise.all(this.#retiring.map((connection) => connection.close()));
  }
}
