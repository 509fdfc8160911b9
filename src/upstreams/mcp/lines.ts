/** Cuts a stream of text into lines, each with its line break, and touches each character once. */
export class Lines {
  /** What has come since the last line break. */
  rest = "";

  feed(text: string): string[] {
    const end = text.lastIndexOf("\n") + 1;
    const whole = end === 0 ? "" : this.rest + text.slice(0, end);
    this.rest = end === 0 ? this.rest + text : text.slice(end);
    return whole === ""
      ? []
      : whole
          .slice(0, -1)
          .split("\n")
          .map((line) => `${line}\n`);
  }
}
