import { newSecret } from "../core/ids.ts";
import { DEMO_MODEL, runawayModel } from "./agent.ts";
import { serveOnLoopback } from "./loopback.ts";
import { SIMULATED_PRICES } from "./provider/accounts.ts";
import { SimulatedProvider } from "./provider/simulated-provider.ts";
import { startSearchServer } from "./search-server.ts";

const SEARCH_USD = 0.005;

/** A model and a search tool on loopback, with the configuration that reaches them and the bill that they keep. */
export async function startUpstreams() {
  const key = newSecret("sim");
  const provider = new SimulatedProvider({ key, model: runawayModel, latencyMs: 80 });
  let searches = 0;
  const model = await serveOnLoopback((request, response) => void provider.handle(request, response));
  const search = await startSearchServer(() => searches++);
  return {
    settings: {
      allowNetworks: ["127.0.0.1"],
      providers: { simulated: { api: "openai", url: `${model.url}/v1`, key } },
      prices: { [DEMO_MODEL]: { ...SIMULATED_PRICES, cacheWrite: undefined, maxOutputTokens: 8192 } },
      servers: { search: { mcp: search.url, costUsd: SEARCH_USD } },
    },
    billedUsd: () => provider.accounts.usd + searches * SEARCH_USD,
    close: () => Promise.all([model.close(), search.close()]),
  };
}
