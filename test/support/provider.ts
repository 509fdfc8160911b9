import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { serveOnLoopback } from "../../src/demo/loopback.ts";
import { SimulatedProvider } from "../../src/demo/provider/simulated-provider.ts";

export const PROVIDER_KEY = "key-of-the-provider";

/** An upstream that records its requests and answers as `handle` says. */
export async function scriptedProvider(handle) {
  const requests = [];
  const server = await serveOnLoopback(async (request, response) => {
    const raw = await text(request).catch(() => "");
    const seen = { path: request.url, headers: request.headers, raw, body: raw && JSON.parse(raw), closed: false };
    requests.push(seen);
    response.once("close", () => {
      seen.closed = true;
    });
    await handle(response, seen, request);
  });
  onTestFinished(server.close);
  return { ...server, requests };
}

/** The provider that keeps its own bill. While `gate` is closed it accepts calls and answers none. */
export async function simulatedProvider(behaviour = {}, gate = undefined) {
  const provider = new SimulatedProvider({ key: PROVIDER_KEY, model: () => ({ outputTokens: 200 }), ...behaviour });
  const server = await scriptedProvider(async (response, seen, request) => {
    await gate?.passed;
    await provider.handle(request, response, seen.body || {});
  });
  return { ...server, bill: () => provider.accounts.usd, billedCalls: () => provider.calls };
}

export function closedGate() {
  const gate = {};
  gate.passed = new Promise((resolve) => {
    gate.open = resolve;
  });
  return gate;
}

export const json = (response, body, status = 200, headers = {}) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));

export const event = (data) =>
  typeof data === "string"
    ? `data: ${data}\n\n`
    : `${data.type ? `event: ${data.type}\n` : ""}data: ${JSON.stringify(data)}\n\n`;

/** Starts a stream with these events and leaves it open. */
export function stream(response, events) {
  response.writeHead(200, { "content-type": "text/event-stream" }).write(events.map(event).join(""));
  return response;
}

export const chatDelta = (content) => ({ choices: [{ index: 0, delta: { role: "assistant", content } }] });

export const messageStart = (usage) => [
  { type: "message_start", message: { id: "m", role: "assistant", content: [], usage } },
  { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
];

export const messageDelta = (text) => ({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } });

/** A provider whose every reply reports this usage. */
export const reporting = (usage, fields = {}) =>
  scriptedProvider((response, { path }) =>
    /count_tokens|input_tokens/.test(path) ? json(response, {}, 404) : json(response, { usage, ...fields }),
  );
