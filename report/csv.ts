import { stringify } from "csv-stringify/sync";
import { plain } from "./text.ts";

/** Null is an empty cell. Text can act neither as a formula in a spreadsheet nor as an escape in a terminal. */
export function toCsv(columns: string[], rows: (string | number | null)[][]): string {
  return stringify([columns, ...rows], { escape_formulas: true, cast: { string: plain } });
}
