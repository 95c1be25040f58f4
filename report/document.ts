// A short document as plain data, so that the terminal, Markdown and the page all say the same.

export type Tone = "good" | "warning" | "bad";

export type Block =
  | { kind: "text"; text: string; tone?: Tone }
  /** A title with labelled lines under it. */
  | { kind: "entry"; title: string; lines: [label: string, text: string][] }
  /** The columns from `numbersFrom` on are aligned right. */
  | { kind: "table"; columns: string[]; rows: string[][]; numbersFrom?: number }
  /** Text to copy, which must be neither wrapped nor indented. */
  | { kind: "code"; text: string };

export interface Section {
  title: string;
  blocks: Block[];
  /** Markdown folds it, to keep a pull request's comment short. */
  isDetail?: boolean;
}

export interface Document {
  title: string;
  verdict: { label: string; text: string; tone: Tone };
  sections: Section[];
}
