import { once } from "node:events";
import { request } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { GPT, gatewayFor, KEYS, prompt } from "./support/gateway.ts";
import { closedGate, json, scriptedProvider } from "./support/provider.ts";

// A file of its own: undici keeps one timer per process, which must be a fake one from its first use.
test("S4: headers that come after 310 s reach the client when the timeout is 600 s", async () => {
  const [arrived, answer] = [closedGate(), closedGate()];
  const provider = await scriptedProvider(async (response) => {
    arrived.open();
    await answer.passed;
    json(response, { usage: { prompt_tokens: 1, completion_tokens: 1 } });
  });
  const gateway = await gatewayFor(provider, { providerSettings: { timeoutMs: "600s" } });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());

  const sending = request(`${gateway.url}/v1/chat/completions`, {
    method: "POST",
    headers: { "x-api-key": KEYS.acme },
  });
  const answered = once(sending.end(JSON.stringify(prompt(GPT))), "response");
  await arrived.passed;
  await vi.advanceTimersByTimeAsync(310_000);
  answer.open();

  const [response] = await answered;
  expect(response.resume().statusCode).toBe(200);
});
