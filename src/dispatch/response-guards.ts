import type { SizeLimits } from "../core/limits.ts";
import { checkDocumentSize } from "../guards/document-size.ts";
import { forTools } from "./chain.ts";

/** Stands outside the cache, so that a cached result passes the same guards. */
export const responseGuards = (sizes: () => SizeLimits) =>
  forTools(async (call, next) => {
    const result = await next(call);
    checkDocumentSize(call.operation.name, result, sizes().maxDocumentChars);
    return result;
  });
