import { asText, type JsonObject } from "../../core/json.ts";

/** Tools that the client runs, but that Anthropic describes to the model in words of its own. */
export const DESCRIBED_TOOL = /^(bash|text_editor|computer|browser|memory|wait)_/;

export const runsAtAnthropic = ({ type }: JsonObject): boolean =>
  Boolean(type) && type !== "custom" && !DESCRIBED_TOOL.test(asText(type));
