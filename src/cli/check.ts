import { loadConfig } from "../config/load.ts";

export async function check({ config: file }: { config: string }): Promise<void> {
  const { keys, providers, servers } = await loadConfig(file, process.env);
  console.log(`${file} is valid. Keys: ${keys.size}, providers: ${providers.length}, servers: ${servers.length}.`);
  if (keys.size === 0) console.log("With no keys it suits taskgate run, but not taskgate serve.");
}
