/** Each needle is found by a hash of this many characters, so none may be shorter. */
const MIN_NEEDLE = 6;

/** A shorter needle could be part of another word or number by chance, so it counts only where it stands alone. */
const UNMISTAKABLE = 12;

/** Up to so many, the engine's own search is the faster way to rule them out. */
const FEW = 16;

const SLOTS = 1 << 16;

function slotAt(text: string, at: number): number {
  let hash = 0;
  for (let offset = 0; offset < MIN_NEEDLE; offset++) hash = (hash * 31 + text.charCodeAt(at + offset)) | 0;
  return hash & (SLOTS - 1);
}

const inWord = (text: string, at: number): boolean => at > 0 && /^[a-z\d]{2}$/i.test(text.slice(at - 1, at + 1));

/** Finds any of many exact strings in one pass over a text. */
export class Needles {
  readonly #all: Set<string>;
  /** By slot, longest first. */
  readonly #lengths = new Map<number, number[]>();
  readonly #used = new Uint8Array(SLOTS);

  constructor(needles: Iterable<string>) {
    this.#all = new Set([...needles].filter((needle) => needle.length >= MIN_NEEDLE));
    for (const needle of this.#all) {
      const slot = slotAt(needle, 0);
      const lengths = this.#lengths.get(slot) ?? [];
      if (!lengths.includes(needle.length))
        this.#lengths.set(
          slot,
          [...lengths, needle.length].sort((a, b) => b - a),
        );
      this.#used[slot] = 1;
    }
  }

  foundIn(text: string): boolean {
    return text.length >= MIN_NEEDLE && !this.#spans(text).next().done;
  }

  replace(text: string, replacement: string): string {
    if (text.length < MIN_NEEDLE) return text;
    let result = "";
    let copied = 0;
    for (const [start, end] of this.#spans(text)) {
      result += text.slice(copied, start) + replacement;
      copied = end;
    }
    return result + text.slice(copied);
  }

  *#spans(text: string): Generator<[start: number, end: number]> {
    if (this.#all.size <= FEW && ![...this.#all].some((needle) => text.includes(needle))) return;
    for (let at = 0; at + MIN_NEEDLE <= text.length; at++) {
      const slot = slotAt(text, at);
      if (!this.#used[slot]) continue;
      const length = this.#lengths.get(slot)?.find((length) => this.#standsAt(text, at, length));
      if (length === undefined) continue;
      yield [at, at + length];
      at += length - 1;
    }
  }

  #standsAt(text: string, at: number, length: number): boolean {
    if (at + length > text.length || !this.#all.has(text.slice(at, at + length))) return false;
    return length >= UNMISTAKABLE || !((inWord(text, at) && text[at - 2] !== "\\") || inWord(text, at + length));
  }
}
