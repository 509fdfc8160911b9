import type { Readable } from "node:stream";
import { createParser } from "eventsource-parser";
import type { Watchdog } from "../../resilience/watchdog.ts";
import { sseEvent } from "./dialect.ts";
import { MAX_REPLY_BYTES, type ReplyHeaders } from "./provider.ts";

/** The client's end of a stream. */
export interface Sink {
  open(status: number, headers: ReplyHeaders): void;
  /** False if the client is behind. */
  write(text: string): boolean;
  drained(signal: AbortSignal): Promise<unknown>;
}

/** Forwards server-sent events as they arrive. Only whole events go out, so an error can follow any of them. */
export class Relay {
  /** True while the client is behind, when the provider may be far ahead of what has been seen. */
  stalled = false;

  constructor(
    private readonly sink: Sink,
    private readonly read: (data: string) => "pass" | "hide" | "last",
  ) {}

  /** Resolves to the final event, held back until the call is settled; or undefined if none came. */
  async run(body: Readable, watchdog: Watchdog): Promise<string | undefined> {
    let ready = "";
    let last: string | undefined;
    const decoder = new TextDecoder();
    const parser = createParser({
      maxBufferSize: MAX_REPLY_BYTES,
      onComment(comment) {
        ready += `: ${comment}\n\n`;
      },
      onEvent: ({ data, event }) => {
        const fate = last === undefined ? this.read(data) : "hide";
        if (fate === "pass") ready += sseEvent(data, event);
        if (fate === "last") last = sseEvent(data, event);
      },
    });

    try {
      for await (const chunk of body.iterator({ destroyOnReturn: false })) {
        watchdog.feed();
        parser.feed(decoder.decode(chunk, { stream: true }));
        if (last !== undefined) return ready + last;
        this.stalled = ready !== "" && !this.sink.write(ready);
        ready = "";
        if (this.stalled) await this.sink.drained(watchdog.signal);
        this.stalled = false;
      }
      // Some servers end their final event with one line break, not two.
      parser.feed("\n\n");
      return last;
    } finally {
      release(body);
    }
  }
}

/** Gives the body a moment to end by itself, which keeps its connection fit for reuse. */
function release(body: Readable): void {
  if (body.destroyed) return;
  const timer = setTimeout(() => body.destroy(), 1000).unref();
  body.on("error", () => {}).once("close", () => clearTimeout(timer));
  body.resume();
}
