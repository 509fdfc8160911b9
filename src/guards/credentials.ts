import { Needles } from "./needles.ts";

/** A value such as `test` or `postgres` would be found in innocent text. */
const isDistinctive = (secret: string): boolean => secret.length >= (/^[a-z]+$/i.test(secret) ? 10 : 8);

/** The gateway's own credentials, as they stand and as a URL or JSON would spell them. */
export function credentialNeedles(secrets: string[]): Needles {
  const spellings = secrets.filter(isDistinctive).flatMap((secret) => {
    const inJson = JSON.stringify(secret).slice(1, -1);
    const inQuery = String(new URLSearchParams({ "": secret })).slice(1);
    return [secret, inQuery, inJson, inJson.replaceAll("/", "\\/"), inJson.replaceAll("+", "\\u002B")];
  });
  return new Needles(spellings);
}
