import type { ConfigFile } from "./schema.ts";
import { targetsOf } from "./upstreams.ts";

const CREDENTIAL_NAME = /auth|token|secret|passw|pwd|cookie|signature|credential|api.?key|appid|(^|_)pat$/i;

/** Such as `TOKEN_URL` or `AUTH_MODE`. */
const ABOUT_A_CREDENTIAL = /(mode|type|method|file|path|dir|ur[il]|name|user|scopes?|_id|tokens)$/i;

/** In a header or a query a `key` is a credential. A variable such as `PROJECT_KEY` must also look like one. */
const KEY_SHAPE = /^(?=.*\d)(?=.*[a-z])[^\s/.]\S{15,}$/i;

/** A scheme's credential or a URL's password, anywhere within a longer value. */
const EMBEDDED = /\b(?:Bearer|Basic|Token|Bot) +([^\s"']+)|:\/\/[^\s:/@]*:([^\s/@]+)@/g;

type Named = [name: string, value: string];

function credentialsIn([name, value]: Named, isKey: boolean): string[] {
  const embedded = [...value.matchAll(EMBEDDED)].map(([, token, password]) => token ?? password ?? "");
  if (/^cookie$/i.test(name)) return [value, ...value.split(";").map((cookie) => cookie.replace(/.*?=/, ""))];
  const named = (CREDENTIAL_NAME.test(name) || (/key/i.test(name) && isKey)) && !ABOUT_A_CREDENTIAL.test(name);
  return embedded.length === 0 && named && !/^[./~]*\/[\w./-]+\.\w+$|^\w+:\/\//.test(value) ? [value] : embedded;
}

/** `--api-key VALUE` and `--api-key=VALUE` as a name and its value. */
const flagsIn = (args: string[]): Named[] =>
  args.map((arg, at): Named => {
    const [, name, value] = /^(-[\w-]+)=(.*)/s.exec(arg) ?? [];
    const flag = args[at - 1] ?? "";
    return name ? [name, value ?? ""] : [flag.startsWith("-") && !arg.startsWith("-") ? flag : "", arg];
  });

/** Every credential in the file: stated as one, or in a header, query, variable or flag that is named like one. */
export function secretsIn({ adminKey, keys, providers, servers, store, traces, webhooks }: ConfigFile): string[] {
  const upstreams = Object.values(providers).flatMap((provider) => [provider, ...provider.targets]);
  const targets = Object.values(servers).flatMap(targetsOf);
  const peers: { url?: string; headers?: Record<string, string> }[] = [
    ...upstreams,
    ...targets,
    ...Object.values(webhooks),
    traces ?? {},
    { url: store },
  ];
  const sent = [
    ...peers.flatMap(({ url = "", headers = {} }) => [
      ...Object.entries(headers),
      ...(URL.parse(url)?.searchParams ?? []),
    ]),
    ...targets.flatMap(({ query }) => Object.entries(query)),
  ];
  const given = Object.values(servers).flatMap(({ env, args }) => [...Object.entries(env), ...flagsIn(args)]);
  const secrets = [
    adminKey,
    ...credentialsIn(["", store], false),
    ...Object.values(webhooks).map(({ secret }) => secret),
    ...Object.values(keys).map(({ secret }) => secret),
    ...upstreams.map(({ key }) => key),
    // Some APIs take their key as the user, with a dummy password.
    ...Object.values(servers).map(({ basicAuth: own }) => own && (own.password.length > 1 ? own.password : own.user)),
    ...sent.flatMap((named) => credentialsIn(named, true)),
    ...given.flatMap((named) => credentialsIn(named, KEY_SHAPE.test(named[1]))),
  ];
  return [...new Set(secrets.filter((secret) => secret !== undefined))];
}
