import { randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";
import { LRUCache } from "lru-cache";
import { digest } from "../core/ids.ts";
import { Refusal } from "../core/refusal.ts";
import type { Caller } from "../tasks/caller.ts";
import { sseEvent } from "../upstreams/models/dialect.ts";

const KEEP_ALIVE_MS = 15_000;

const TOOLS_CHANGED = sseEvent(
  JSON.stringify({ jsonrpc: "2.0", method: "notifications/tools/list_changed" }),
  "message",
);

const seal = (nonce: string, caller: Caller): string => `${nonce}.${digest(nonce + caller.digest).slice(0, 22)}`;

/**
 * Sessions for the 2025 protocol versions, which need one to cancel a call and to hear of list changes.
 * An id proves by itself whose it is, so an idle session takes no memory and survives a restart.
 */
export class McpSessions {
  readonly #calls = new Set<{ session: string; requestId: unknown; cancel(): void }>();
  readonly #streams = new Map<string, ServerResponse>();
  readonly #ended = new LRUCache<string, true>({ max: 10_000 });

  open(caller: Caller): string {
    return seal(randomUUID(), caller);
  }

  verify(id: string, caller: Caller): void {
    if (id === seal(id.split(".")[0] ?? "", caller) && !this.#ended.has(id)) return;
    throw new Refusal("not_found", "This credential has no such MCP session. Initialize a new one.");
  }

  /** Makes a call cancellable until the returned function is called. */
  track(session: string, requestId: unknown, cancel: () => void): () => void {
    const call = { session, requestId, cancel };
    this.#calls.add(call);
    return () => this.#calls.delete(call);
  }

  cancel(session: string, requestId: unknown): void {
    for (const call of this.#calls) if (call.session === session && call.requestId === requestId) call.cancel();
  }

  /** A session has one stream for notifications; a new one replaces the old. */
  listen(session: string, response: ServerResponse): void {
    this.#streams.get(session)?.end();
    this.#streams.set(session, response);
    response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-cache" }).flushHeaders();
    const keepAlive = setInterval(() => send(response, ": keep-alive\n\n"), KEEP_ALIVE_MS).unref();
    response.once("close", () => {
      clearInterval(keepAlive);
      if (this.#streams.get(session) === response) this.#streams.delete(session);
    });
  }

  toolsChanged(): void {
    for (const stream of this.#streams.values()) send(stream, TOOLS_CHANGED);
  }

  end(session: string): void {
    this.#ended.set(session, true);
    this.#streams.get(session)?.end();
    for (const call of this.#calls) if (call.session === session) call.cancel();
  }
}

function send(stream: ServerResponse, text: string): void {
  if (!stream.writableEnded && !stream.writableNeedDrain) stream.write(text);
}
