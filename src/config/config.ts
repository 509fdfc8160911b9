import { resolve } from "node:path";
import { Calendar } from "../budget/calendar.ts";
import { digest } from "../core/ids.ts";
import type { Limits } from "../core/limits.ts";
import type { Key } from "../tasks/caller.ts";
import { knownAddress, objectionTo } from "../upstreams/addresses.ts";
import type { ServerSettings } from "../upstreams/mcp/settings.ts";
import type { PriceSettings } from "../upstreams/models/price-book.ts";
import type { ProviderSettings } from "../upstreams/models/provider.ts";
import type { Path } from "./document.ts";
import type { ConfigFile } from "./schema.ts";

type Verbatim = "listen" | "allowNetworks" | "allowHosts" | "corsOrigins" | "refusalStatus" | "logLevel";

/** The file, resolved into what the other folders take. */
export interface Config extends Pick<ConfigFile, Verbatim> {
  storePath: string;
  adminDigest?: string;
  /** By the digest of the secret. */
  keys: ReadonlyMap<string, Key>;
  providers: ProviderSettings[];
  prices: ReadonlyMap<string, PriceSettings>;
  limits: Limits;
  calendar: Calendar;
  servers: ServerSettings[];
  /** What `taskgate run` keeps from its child. */
  secrets: { values: string[]; variables: string[] };
}

type Complain = (path: Path, message: string) => void;

const mapOf = <T>(record: Record<string, T>) => new Map(Object.entries(record));

const lowerCased = (headers: Record<string, string>) =>
  Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));

/** Checks what no single setting shows. */
export function crossCheck(file: ConfigFile, complain: Complain): void {
  const owners = new Map(file.adminKey ? [[file.adminKey, "adminKey"]] : []);
  for (const [name, { secret }] of Object.entries(file.keys)) {
    const other = owners.get(secret);
    if (other) complain(["keys", name, "secret"], `is the same as ${other}. Give each key its own`);
    owners.set(secret, `keys.${name}.secret`);
  }

  // Names are checked when they are dialled, since an answer from DNS can change.
  const checkUrl = (path: Path, url: string | undefined) => {
    const address = url && knownAddress(new URL(url).hostname);
    const objection = address && objectionTo(address, file.allowNetworks);
    if (objection) complain(path, `cannot be used: ${objection}`);
  };
  for (const [name, { url }] of Object.entries(file.providers)) checkUrl(["providers", name, "url"], url);
  for (const [name, server] of Object.entries(file.servers)) {
    checkUrl(["servers", name, "mcp"], server.mcp);
    if (!server.command === !server.mcp) complain(["servers", name], "needs either command (stdio) or mcp (a URL)");
    else {
      for (const field of server.mcp ? (["args", "env"] as const) : (["headers"] as const)) {
        if (Object.keys(server[field]).length === 0) continue;
        complain(["servers", name, field], `has no effect with ${server.mcp ? "mcp" : "command"}. Remove it`);
      }
    }
  }
}

export function resolveConfig(file: ConfigFile, folder: string, variables: string[]): Config {
  const { listen, allowNetworks, allowHosts, corsOrigins, refusalStatus, logLevel, limits } = file;
  const keys = Object.entries(file.keys);
  const providers = Object.entries(file.providers).map(([name, provider]) => ({
    ...provider,
    name,
    headers: lowerCased(provider.headers),
  }));
  const types = Object.entries(limits.types).map(([type, { repeats, wrapUp, ...own }]) => [type, own] as const);
  const secrets = [
    file.adminKey,
    ...keys.map(([, key]) => key.secret),
    ...providers.map((provider) => provider.key),
    ...[...providers, ...Object.values(file.servers)]
      .flatMap(({ headers }) => Object.entries(headers))
      .filter(([name]) => /auth|key|token|secret|cookie/i.test(name))
      .map(([, value]) => value.replace(/^(Bearer|Basic) /i, "")),
  ];
  return {
    listen,
    allowNetworks,
    allowHosts,
    corsOrigins,
    refusalStatus,
    logLevel,
    storePath: file.store === ":memory:" ? file.store : resolve(folder, file.store),
    adminDigest: file.adminKey && digest(file.adminKey),
    keys: new Map(keys.map(([name, { secret, ...key }]) => [digest(secret), { name, ...key }])),
    providers,
    prices: mapOf(file.prices),
    limits: { ...limits, types: new Map(types), accounts: mapOf(limits.accounts) },
    calendar: new Calendar(limits.timezone),
    servers: Object.entries(file.servers).map(([name, { command = "", args, env, mcp, headers, tools, ...own }]) => ({
      ...own,
      name,
      endpoint: mcp ? { url: mcp, headers } : { command, args, env, cwd: folder },
      tools: mapOf(tools),
    })),
    secrets: { values: secrets.filter((secret) => secret !== undefined), variables },
  };
}
