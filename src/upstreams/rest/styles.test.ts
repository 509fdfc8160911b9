import { expect, test } from "vitest";
import { expand, joinPairs, pairsOf } from "./styles.ts";

const VALUES = ["blue", ["blue", "black", "brown"], { R: 100, G: 200 }];

// The cases of the "Style Examples" table in OpenAPI 3.1.1.
test.for([
  ["matrix", false, ";color=blue", ";color=blue,black,brown", ";color=R,100,G,200"],
  ["matrix", true, ";color=blue", ";color=blue;color=black;color=brown", ";R=100;G=200"],
  ["label", false, ".blue", ".blue,black,brown", ".R,100,G,200"],
  ["label", true, ".blue", ".blue.black.brown", ".R=100.G=200"],
  ["simple", false, "blue", "blue,black,brown", "R,100,G,200"],
  ["simple", true, "blue", "blue,black,brown", "R=100,G=200"],
])("%s, explode %s", ([style, explode, ...expected]) => {
  expect(VALUES.map((value) => expand("color", value, { style, explode }, encodeURIComponent))).toEqual(expected);
});

const query = (value, style, explode) => joinPairs(pairsOf("color", value, { style, explode }, encodeURIComponent));

test.for([
  ["form", false, "color=blue", "color=blue,black,brown", "color=R,100,G,200"],
  ["form", true, "color=blue", "color=blue&color=black&color=brown", "R=100&G=200"],
  ["spaceDelimited", false, "color=blue", "color=blue%20black%20brown", "color=R%20100%20G%20200"],
  ["pipeDelimited", false, "color=blue", "color=blue%7Cblack%7Cbrown", "color=R%7C100%7CG%7C200"],
])("%s, explode %s", ([style, explode, ...expected]) => {
  expect(VALUES.map((value) => query(value, style, explode))).toEqual(expected);
});

test("deepObject nests with brackets", () => {
  expect(decodeURIComponent(query({ R: 100, at: { x: [1, 2] } }, "deepObject", true))).toBe(
    "color[R]=100&color[at][x][0]=1&color[at][x][1]=2",
  );
});

test("a value cannot forge a delimiter", () => {
  expect(query(["a,b", "c&d=e"], "form", false)).toBe("color=a%2Cb,c%26d%3De");
  expect(() => query(["a|b"], "pipeDelimited", false)).toThrow("separates its items");
});
