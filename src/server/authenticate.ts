import type { IncomingHttpHeaders } from "node:http";
import type { FastifyReply, FastifyRequest } from "fastify";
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
export async function authenticate({ admin, tasks }: Services, headers: IncomingHttpHeaders): Promise<Caller> {
  const digests = digestsIn(headers);
  async function find(): Promise<Caller | undefined> {
    for (const digest of digests.filter((candidate) => !admin.keyWith(candidate))) {
      const token = await tasks.byToken(digest);
      // Removing or revoking a key revokes its tokens too, as does giving it to another account.
      const key = token && admin.keyNamed(token.keyName);
      if (token && key && [ANY_ACCOUNT, token.task.account].includes(key.account)) return { key, token, digest };
    }
    return digests.flatMap((digest) => [admin.keyWith(digest) ?? []].flat().map((key) => ({ key, digest })))[0];
  }
  // Its key may have been made a moment ago, at another gateway.
  const caller = (await find()) ?? (digests.length > 0 ? await admin.catchUp().then(find) : undefined);
  if (caller) return caller;
  const cause = digests.length === 0 ? "The request has no credential" : "The credential is not valid";
  throw new Refusal(
    "unauthorized",
    `${cause}. Send a Taskgate key or task token in Authorization: Bearer or x-api-key.`,
  );
}

function authenticateAdmin({ config }: Services, headers: IncomingHttpHeaders): void {
  const { adminDigest } = config();
  if (!adminDigest) throw new Refusal("not_found", "There are no admin routes. Set adminKey to have them.");
  if (digestsIn(headers).includes(adminDigest)) return;
  throw new Refusal("unauthorized", "This route needs the adminKey, in Authorization: Bearer or x-api-key.");
}

/** The options of a route that needs the admin key. */
export const adminOnly = (services: Services) => ({
  async onRequest(request: FastifyRequest, reply: FastifyReply) {
    authenticateAdmin(services, request.headers);
    reply.header("cache-control", "no-store");
  },
});

/** There is one admin key, so the audit trail tells its users apart by their address. */
export const actorOf = (request: FastifyRequest): string => `api ${request.ip}`;
