import type { IncomingHttpHeaders } from "node:http";
import { digest } from "../core/ids.ts";
import { Refusal } from "../core/refusal.ts";
import { ANY_ACCOUNT, type Caller } from "../tasks/caller.ts";
import type { Services } from "./services.ts";

/** Secrets are looked up by digest, so the time that takes says nothing about them. */
function digestsIn(headers: IncomingHttpHeaders): string[] {
  const bearer = /^Bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1];
  return [bearer, headers["x-api-key"]].flatMap((secret) => (typeof secret === "string" ? [digest(secret)] : []));
}

/** Some clients fill both headers. A token then wins over a key, since it is the one that confines. */
export async function authenticate({ config, tasks }: Services, headers: IncomingHttpHeaders): Promise<Caller> {
  const { keys } = config();
  const digests = digestsIn(headers);
  for (const digest of digests.filter((candidate) => !keys.has(candidate))) {
    const token = await tasks.byToken(digest);
    // Removing a key from the file revokes its tokens too, as does giving it to another account.
    const key = token && [...keys.values()].find(({ name }) => name === token.keyName);
    if (token && key && [ANY_ACCOUNT, token.task.account].includes(key.account)) return { key, token, digest };
  }
  for (const digest of digests) {
    const key = keys.get(digest);
    if (key) return { key, digest };
  }
  const cause = digests.length === 0 ? "The request has no credential" : "The credential is not valid";
  throw new Refusal(
    "unauthorized",
    `${cause}. Send a Taskgate key or task token in Authorization: Bearer or x-api-key.`,
  );
}

export function authenticateAdmin({ config }: Services, headers: IncomingHttpHeaders): void {
  const { adminDigest } = config();
  if (!adminDigest) throw new Refusal("not_found", "There are no admin routes. Set adminKey to have them.");
  if (digestsIn(headers).includes(adminDigest)) return;
  throw new Refusal("unauthorized", "This route needs the adminKey, in Authorization: Bearer or x-api-key.");
}
