import type { CallToolResult } from "@modelcontextprotocol/client";
import type { HttpResponse } from "../http.ts";
import { httpError, statusLine } from "../tools/backend.ts";

/** Media types whose content is text. A reply that states none is taken for text too. */
export const isTextual = (mediaType: string): boolean =>
  /^$|^text\/|[/+-](nd)?(json|jsonl|json-seq|xml|yaml|csv|javascript|graphql|urlencoded)$/.test(mediaType);

export const essenceOf = (contentType: string): string => contentType.replace(/;.*/s, "").trim().toLowerCase();

/** A REST reply as a tool result. Text is passed on as it came, so numbers keep their digits. */
export function resultOf({ status, headers, body }: HttpResponse<Buffer>, tool: string): CallToolResult {
  const contentType = String(headers["content-type"] ?? "");
  const mimeType = essenceOf(contentType);
  const text = () => new TextDecoder(/charset="?([\w.:-]+)/i.exec(contentType)?.[1]).decode(body);
  if (status >= 300 && status !== 304) return httpError(status, text());
  if (body.length === 0) {
    const location = headers.location ? `\nLocation: ${headers.location}` : "";
    return { content: [{ type: "text", text: statusLine(status) + location }] };
  }
  if (isTextual(mimeType)) return { content: [{ type: "text", text: text() }] };
  const data = body.toString("base64");
  if (mimeType.startsWith("image/")) return { content: [{ type: "image", mimeType, data }] };
  if (mimeType.startsWith("audio/")) return { content: [{ type: "audio", mimeType, data }] };
  return { content: [{ type: "resource", resource: { uri: `taskgate://reply/${tool}`, mimeType, blob: data } }] };
}
