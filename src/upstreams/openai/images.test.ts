import { expect, test } from "vitest";
import { imageTokens } from "./images.ts";

function png(width, height) {
  const header = Buffer.from("89504e470d0a1a0a0000000d4948445200000000000000000802000000", "hex");
  header.writeUInt32BE(width, 16);
  header.writeUInt32BE(height, 20);
  return `data:image/png;base64,${header.toString("base64")}`;
}

// What OpenAI's rules bill for each.
test.for([
  ["gpt-4o", 1024, 1024, "high", 765],
  ["gpt-4o", 2048, 4096, "high", 1105],
  ["gpt-4o", 4096, 8192, "low", 85],
  ["gpt-4o-mini", 1024, 1024, "auto", 25_501],
  ["gpt-4.1-mini", 1024, 1024, "auto", 1659],
  ["gpt-5.5", 4000, 3000, "auto", 11_868],
  ["gpt-5.6-luna", 4000, 3000, "auto", 14_100],
])(
  "the bound for %s at %i×%i, %s, covers %i tokens within a factor of two",
  ([model, width, height, detail, billed]) => {
    const bound = imageTokens(model, png(width, height), detail);
    expect(bound).toBeGreaterThanOrEqual(billed);
    expect(bound).toBeLessThan(2 * billed);
    expect(imageTokens(model, "https://images.example/a.png", detail)).toBeGreaterThanOrEqual(bound);
  },
);
