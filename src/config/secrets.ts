import type { ConfigFile } from "./schema.ts";
import { targetsOf } from "./upstreams.ts";

const CREDENTIAL_NAME = /(auth|authorization|key|token|secret|cookie|pass(wd|word)?|signature|(^|_)pat)$/i;

/** Every credential in the file: stated as one, or in a header, query or variable that is named like one. */
export function secretsIn({ adminKey, keys, providers, servers }: ConfigFile): string[] {
  const upstreams = Object.values(providers).flatMap((provider) => [provider, ...provider.targets]);
  const targets = Object.values(servers).flatMap(targetsOf);
  const named = [
    ...[...upstreams, ...targets].flatMap(({ url = "", headers }) => [
      ...Object.entries(headers),
      ...(URL.parse(url)?.searchParams ?? []),
    ]),
    ...targets.flatMap(({ query }) => Object.entries(query)),
    ...Object.values(servers).flatMap(({ env }) => Object.entries(env)),
  ];
  const secrets = [
    adminKey,
    ...Object.values(keys).map(({ secret }) => secret),
    ...upstreams.map(({ key }) => key),
    ...Object.values(servers).map(({ basicAuth }) => basicAuth?.password),
    ...named.filter(([name]) => CREDENTIAL_NAME.test(name)).map(([, value]) => value.replace(/^\w+ +(?=\S+$)/, "")),
  ];
  return [...new Set(secrets.filter((secret) => secret !== undefined))];
}
