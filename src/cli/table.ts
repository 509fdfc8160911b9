/** Rows as aligned columns. */
export function table(rows: string[][]): string {
  const widths: number[] = [];
  for (const row of rows) for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  const line = (row: string[]) => row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join("  ");
  return rows.map((row) => line(row).trimEnd()).join("\n");
}

/** One CSV line. Text that a spreadsheet would run as a formula gets an apostrophe, which keeps it text. */
export function csvLine(cells: unknown[]): string {
  const field = (cell: unknown) => {
    if (typeof cell !== "string") return String(cell ?? "");
    const text = /^\s*[=+\-@]/.test(cell) ? `'${cell}` : cell;
    return /[",;\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  return `${cells.map(field).join(",")}\r\n`;
}
