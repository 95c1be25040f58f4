import { styleText } from "node:util";

/** Shows control characters and direction marks as escapes, so that a user's text cannot control the terminal. */
export function plain(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export type Style = "bold" | "dim" | "red" | "green" | "yellow" | "cyan";
export type Paint = (style: Style, text: string) => string;

/** Colour is for terminals only, and not under NO_COLOR. */
export function painter(stream: { isTTY?: boolean }): Paint {
  const coloured = stream.isTTY === true && !process.env.NO_COLOR;
  // By default styleText checks standard output, which may not be this stream.
  return (style, text) => (coloured ? styleText(style, text, { validateStream: false }) : text);
}

/** Aligns cells in columns. Those from `rightFrom` on are numbers, and are aligned right. */
export function table(rows: string[][], rightFrom = Infinity): string[] {
  const cells = rows.map((row) => row.map(plain));
  const widths: number[] = [];
  for (const row of cells)
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  return cells.map((row) =>
    row
      .map((cell, column) =>
        column < rightFrom ? cell.padEnd(widths[column] ?? 0) : cell.padStart(widths[column] ?? 0),
      )
      .join("  ")
      .trimEnd(),
  );
}

/** Breaks text at spaces into lines within `width`. The first begins with `label`, and the others align with it. */
export function wrapped(text: string, width: number, label = ""): string[] {
  const room = Math.max(width - label.length, 20);
  const lines = plain(text).match(new RegExp(`\\S.{0,${room - 1}}(?= |$)|\\S+`, "g")) ?? [];
  return lines.map((line, index) => (index === 0 ? label : " ".repeat(label.length)) + line);
}
