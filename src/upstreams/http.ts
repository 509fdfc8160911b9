import { pipeline, type Readable } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { type Dialler, NotSent } from "./dialler.ts";

export type RequestHeaders = Record<string, string>;

export type ReplyHeaders = Record<string, string | string[] | undefined>;

export interface HttpRequest {
  method: string;
  origin: string;
  /** With its query. It is sent exactly as given. */
  path: string;
  headers: RequestHeaders;
  body?: string | Buffer;
}

export interface HttpResponse<Body = Readable> {
  status: number;
  headers: ReplyHeaders;
  body: Body;
}

/** A reply that the gateway will not pass on, from an upstream that is not failing. Its message is safe to show. */
export class Unusable extends Error {}

const MAX_REDIRECTS = 5;

/** One request, with no redirect or retry. */
export async function exchange(dialler: Dialler, request: HttpRequest, signal: AbortSignal): Promise<HttpResponse> {
  const { statusCode: status, headers, body } = await dialler.dispatcher.request({ ...request, signal });
  // Some upstreams compress although not asked to. The decoders take an empty body for a broken one.
  const empty = request.method === "HEAD" || status === 204 || status === 304 || headers["content-length"] === "0";
  const encoding = empty ? "identity" : (headers["content-encoding"] ?? "identity");
  if (encoding === "identity") return { status, headers, body };
  const decoder = encoding === "br" ? createBrotliDecompress() : createUnzip();
  return { status, headers, body: pipeline(body, decoder, () => {}) };
}

export async function readWhole(response: HttpResponse, maxBytes: number): Promise<HttpResponse<Buffer>> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response.body) {
    size += chunk.length;
    if (size > maxBytes) throw new Unusable(`sent a reply of over ${maxBytes} bytes. Ask for less`);
    chunks.push(chunk);
  }
  return { ...response, body: Buffer.concat(chunks) };
}

/** A whole reply. Redirects are followed within the origin only, so credentials stay where they were sent. */
export async function fetchWhole(
  dialler: Dialler,
  request: HttpRequest,
  signal: AbortSignal,
  maxBytes: number,
  redirects = 0,
): Promise<HttpResponse<Buffer>> {
  const response = await readWhole(await exchange(dialler, request, signal), maxBytes);
  const { status, headers } = response;
  if (![301, 302, 303, 307, 308].includes(status) || headers.location === undefined) return response;
  const to = URL.parse(String(headers.location), request.origin + request.path);
  if (to?.origin !== request.origin) {
    throw new Unusable(`redirected the call (${status}) to ${to?.origin}. Redirects may not leave their origin`);
  }
  if (redirects === MAX_REDIRECTS) throw new Unusable(`redirected the call over ${MAX_REDIRECTS} times`);
  const { "content-type": _, ...bodiless } = request.headers;
  const turnsToGet = status === 303 ? request.method !== "HEAD" : status < 303 && request.method === "POST";
  const next = turnsToGet ? { method: "GET", origin: request.origin, headers: bodiless } : request;
  return fetchWhole(dialler, { ...next, path: to.pathname + to.search }, signal, maxBytes, redirects + 1).catch(
    (error) => {
      // The first request did arrive, so this must not pass for one that was never sent.
      throw error instanceof NotSent ? Object.assign(new Error(), { code: error.message }) : error;
    },
  );
}
