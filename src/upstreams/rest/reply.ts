import type { CallToolResult } from "@modelcontextprotocol/client";
import { essenceOf, isTextual } from "../../core/media-type.ts";
import type { HttpResponse } from "../http.ts";
import { httpError, statusLine } from "../tools/backend.ts";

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
