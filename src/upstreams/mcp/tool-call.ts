import type { CallToolResult, Tool } from "@modelcontextprotocol/client";
import type { Quote } from "../../budget/admit.ts";
import { type Call, UNSENT } from "../../budget/call.ts";
import type { JsonObject } from "../../core/json.ts";
import { fromUsd } from "../../core/money.ts";
import { Refusal } from "../../core/refusal.ts";
import { formatDuration } from "../../core/time.ts";
import { Watchdog } from "../../resilience/watchdog.ts";
import { NotSent } from "../dialler.ts";
import { type Operation, type Outcome, statusOf } from "../operation.ts";
import type { Connection } from "./connection.ts";
import type { CallOptions } from "./session.ts";
import type { ToolSettings } from "./settings.ts";

/** A tool as the gateway serves it. */
export interface ServedTool extends Required<ToolSettings> {
  name: string;
  /** As its server lists it. */
  definition: Tool;
  connection: Connection;
}

export const serverDown = (server: string, problem: string): Refusal =>
  new Refusal("upstream_error", `Server ${server} is down: ${problem}. Try again later, or check servers.${server}.`);

/** One call to an MCP tool. It costs its `costUsd` whenever it may have run. */
export class ToolCall implements Operation<CallToolResult> {
  readonly kind = "tool";
  readonly name: string;

  constructor(
    private readonly tool: ServedTool,
    private readonly args: JsonObject,
    private readonly onProgress?: CallOptions["onProgress"],
  ) {
    this.name = tool.name;
  }

  quote(): Quote {
    return { fixed: fromUsd(this.tool.costUsd) };
  }

  async send({ held: cost }: Call, outer: AbortSignal): Promise<Outcome<CallToolResult>> {
    const { connection, definition, timeoutMs } = this.tool;
    const watchdog = new Watchdog(outer, timeoutMs, () => {
      const message = `${this.name} did not finish in ${formatDuration(timeoutMs)}. Try again, or raise its timeoutMs.`;
      return new Refusal("upstream_timeout", message);
    });
    const { signal } = watchdog;
    try {
      const result = await connection.call(definition, this.args, { signal, onProgress: this.onProgress });
      return {
        reply: withoutReservedMeta(result),
        charge: { status: result.isError ? "error" : "ok", basis: "reported", cost },
      };
    } catch (error) {
      const cause = error instanceof NotSent ? serverDown(connection.name, error.message) : (error as Error);
      const failure: Error = signal.aborted ? signal.reason : cause;
      return {
        failure,
        charge: error instanceof NotSent ? UNSENT : { status: statusOf(failure), basis: "unreconciled", cost },
      };
    } finally {
      watchdog.stop();
    }
  }
}

/** Drops what describes the upstream connection, and anything that would pass for the gateway's own word. */
function withoutReservedMeta({ _meta, ...result }: CallToolResult): CallToolResult {
  const kept = Object.entries(_meta ?? {}).filter(([key]) => !/^(taskgate|io\.modelcontextprotocol)\//.test(key));
  return kept.length > 0 ? { ...result, _meta: Object.fromEntries(kept) } : result;
}
