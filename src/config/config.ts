import { resolve } from "node:path";
import { Calendar } from "../budget/calendar.ts";
import { digest, newSecret } from "../core/ids.ts";
import { mapValues } from "../core/json.ts";
import type { Limits } from "../core/limits.ts";
import type { Key } from "../tasks/caller.ts";
import type { PriceSettings } from "../upstreams/models/price-book.ts";
import type { ProviderSettings } from "../upstreams/models/provider.ts";
import type { RestSource } from "../upstreams/rest/backend.ts";
import type { ToolboxSettings } from "../upstreams/tools/toolbox.ts";
import type { ConfigFile } from "./schema.ts";
import { secretsIn } from "./secrets.ts";
import { layerOf, providerSettings, serverSettings } from "./upstreams.ts";

type Verbatim = "listen" | "allowNetworks" | "allowHosts" | "corsOrigins" | "refusalStatus" | "logLevel";

/** The file, resolved into what the other folders take. */
export interface Config extends Pick<ConfigFile, Verbatim>, ToolboxSettings {
  storePath: string;
  adminDigest?: string;
  /** By the digest of the secret. */
  keys: ReadonlyMap<string, Key>;
  providers: ProviderSettings[];
  prices: ReadonlyMap<string, PriceSettings>;
  limits: Limits;
  calendar: Calendar;
  /** Keys the hashes of content. Gateways with one configuration agree on it, and the store never sees it. */
  hashKey: string;
  /** The credentials in the file, and the environment variables that it reads. */
  secrets: { values: string[]; variables: string[] };
}

/** What the file leaves to its surroundings. */
export interface Context {
  folder: string;
  variables: string[];
  cooldownMs: number;
  maxEntries: number;
  /** By server. */
  rest: ReadonlyMap<string, RestSource>;
}

const mapOf = <T>(record: Record<string, T>) => new Map(Object.entries(record));

export const storePathOf = ({ store }: ConfigFile, folder: string): string =>
  store === ":memory:" ? store : resolve(folder, store);

function stoppingOf({ repeats, wrapUp = true, limits }: ConfigFile): Limits["stopping"] {
  const usual = { wrapUp, repeats: { enabled: true, times: 3, ignore: [], ...repeats } };
  const types = mapValues(limits.types, (own) => ({
    wrapUp: own.wrapUp ?? wrapUp,
    repeats: { ...usual.repeats, ...own.repeats },
  }));
  return { ...usual, types: mapOf(types) };
}

export function resolveConfig(file: ConfigFile, { folder, variables, cooldownMs, maxEntries, rest }: Context): Config {
  const { listen, allowNetworks, allowHosts, corsOrigins, refusalStatus, logLevel, limits } = file;
  const types = Object.entries(limits.types).map(([type, { repeats, wrapUp, ...own }]) => [type, own] as const);
  const secrets = secretsIn(file);
  // Bundles share one object for each policy.
  const policies = new Map(
    Object.entries(file.policies).map(([name, own]) => [name, layerOf(`policies.${name}`, own)]),
  );
  return {
    listen,
    allowNetworks,
    allowHosts,
    corsOrigins,
    refusalStatus,
    logLevel,
    storePath: storePathOf(file, folder),
    adminDigest: file.adminKey && digest(file.adminKey),
    keys: new Map(Object.entries(file.keys).map(([name, { secret, ...key }]) => [digest(secret), { name, ...key }])),
    providers: Object.entries(file.providers).map(([name, entry]) => providerSettings(name, entry, cooldownMs)),
    prices: mapOf(file.prices),
    limits: { ...limits, stopping: stoppingOf(file), types: new Map(types), accounts: mapOf(limits.accounts) },
    calendar: new Calendar(limits.timezone),
    servers: Object.entries(file.servers).map(([name, entry]) =>
      serverSettings(name, entry, { folder, cooldownMs, rest: rest.get(name) }),
    ),
    bundles: new Map(
      Object.entries(file.bundles).map(([name, { tools, policy = "" }]) => [
        name,
        { tools, policy: policies.get(policy) },
      ]),
    ),
    cache: { maxEntries, ...file.cache },
    secrets: { values: secrets, variables },
    hashKey: file.adminKey ?? (secrets.join() || newSecret("hash")),
  };
}
