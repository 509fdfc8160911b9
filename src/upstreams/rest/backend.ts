import type { Tool } from "@modelcontextprotocol/client";
import type { JsonObject } from "../../core/json.ts";
import { Refusal } from "../../core/refusal.ts";
import { faultOf } from "../../resilience/fault.ts";
import { at } from "../../resilience/pool.ts";
import { type Dialler, NotSent } from "../dialler.ts";
import { fetchWhole } from "../http.ts";
import {
  type Backend,
  type BackendContext,
  type Condition,
  type Invocation,
  MAX_RESULT_BYTES,
} from "../tools/backend.ts";
import { withIntegers } from "./integers.ts";
import type { Catalog, RestOperation } from "./operation.ts";
import { resultOf } from "./reply.ts";
import { addressed, draftRequest, type RestAddress } from "./request.ts";
import { Validator } from "./validator.ts";

export interface RestSource {
  /** One for each target. */
  addresses: RestAddress[];
  catalog: Catalog;
  /** Set if its document could not be fetched when the configuration loaded. */
  pending?: { problem: string; load(dialler: Dialler): Promise<Catalog> };
}

/** How often a document that could not be fetched is tried again. */
const RETRY_MS = 2000;

/** A REST API, whose operations are tools. */
export class RestBackend implements Backend {
  tools: ReadonlyMap<string, Tool> = new Map();
  #operations = new Map<string, RestOperation>();
  #catalog: Catalog;
  #problem: string | undefined;
  #timer: NodeJS.Timeout | undefined;
  #retired = false;
  #validator: Validator | undefined;
  readonly #reserved: string[];
  readonly started = Promise.resolve();

  constructor(
    private readonly name: string,
    private readonly source: RestSource,
    private readonly context: BackendContext,
    before: Backend | undefined,
  ) {
    const { addresses, catalog, pending } = source;
    this.#reserved = addresses.flatMap(({ url, query }) => [
      ...new URL(url).searchParams.keys(),
      ...Object.keys(query),
    ]);
    this.#catalog = catalog;
    // A reload while the document's host is down takes no tools away.
    this.#adopt(pending && before instanceof RestBackend ? before.#catalog : catalog);
    if (pending) this.#report(pending.problem);
  }

  async discover(): Promise<void> {
    if (this.#problem !== undefined) throw new NotSent(`its OpenAPI document ${this.#problem}`);
  }

  prepare(name: string, given: JsonObject): Invocation {
    const operation = this.#operations.get(name);
    if (!operation)
      throw new Refusal("not_found", `Server ${this.name} no longer has this tool. List the tools again.`);
    const args = withIntegers(given, operation.tool.inputSchema);
    this.#validator ??= new Validator();
    this.#validator.check(operation.tool.inputSchema, args);
    const draft = draftRequest(operation, args, this.#reserved);
    return async (target, { signal }) => {
      const request = addressed(draft, at(this.source.addresses, target));
      const response = await fetchWhole(this.context.dialler, request, signal, MAX_RESULT_BYTES);
      return { result: resultOf(response, name), fault: faultOf(response.status, response.headers) };
    };
  }

  condition(): Condition {
    return { status: this.#problem ? "down" : "up", problem: this.#problem, skipped: this.#catalog.skipped };
  }

  retire(): void {
    this.#retired = true;
    clearTimeout(this.#timer);
  }

  #adopt(catalog: Catalog): void {
    this.#catalog = catalog;
    this.#operations = new Map(catalog.operations.map((operation) => [operation.tool.name, operation]));
    this.tools = new Map(catalog.operations.map(({ tool }) => [tool.name, tool]));
    for (const skipped of catalog.skipped)
      this.context.log.warn({ server: this.name, ...skipped }, "operation skipped");
  }

  #report(problem: string): void {
    if (this.#retired) return;
    if (problem !== this.#problem) this.context.log.warn({ server: this.name, cause: problem }, "no OpenAPI document");
    this.#problem = problem;
    this.#timer = setTimeout(() => void this.#load(), RETRY_MS).unref();
  }

  async #load(): Promise<void> {
    try {
      this.#adopt((await this.source.pending?.load(this.context.dialler)) ?? this.#catalog);
      this.#problem = undefined;
      this.context.toolsChanged();
    } catch (error) {
      this.#report((error as Error).message);
    }
  }
}
