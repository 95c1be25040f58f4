import { plural } from "../../analysis/wording.ts";
import { button, type Child, el } from "./dom.ts";
import { isPrinting } from "./medium.ts";
import { rememberReader } from "./reader.ts";

export interface Column<Row> {
  name: string;
  cell(row: Row): Child | Child[];
  isNumeric?: boolean;
  /** Without it, the column does not sort. Rows without a value go last. */
  sortBy?(row: Row): number | string | null;
}

interface TableOptions<Row> {
  /** Further rows are shown on request. */
  firstRows?: number;
  /** On paper, further columns go into a table of their own. */
  printedColumns?: number;
  decorate?(element: HTMLElement, row: Row): void;
}

interface Sorting {
  column: string;
  order: "ascending" | "descending";
}

const NAMES = new Intl.Collator("en", { numeric: true });

/** The reader's choices, by the table's id. They last when the page is drawn again. */
const sortings = new Map<string, Sorting>();
const expanded = new Set<string>();

function sorted<Row>(rows: Row[], columns: Column<Row>[], sorting: Sorting | undefined): Row[] {
  const sortBy = columns.find(({ name }) => name === sorting?.column)?.sortBy;
  if (!sortBy) return rows;
  const sign = sorting?.order === "ascending" ? 1 : -1;
  return rows.toSorted((first, second) => {
    const [a, b] = [sortBy(first), sortBy(second)];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return sign * (typeof a === "number" && typeof b === "number" ? a - b : NAMES.compare(String(a), String(b)));
  });
}

function heading<Row>(id: string, column: Column<Row>, index: number, redraw: () => void): HTMLElement {
  const { name, isNumeric, sortBy } = column;
  const order = sortings.get(id)?.column === name ? sortings.get(id)?.order : undefined;
  const cell = el("th", { scope: "col", class: isNumeric ? "number" : "", ...(order && { "aria-sort": order }) });
  const sort = (): void => {
    // Most figures are costs, so the first click puts the largest first.
    const descends = order ? order === "ascending" : isNumeric;
    sortings.set(id, { column: name, order: descends ? "descending" : "ascending" });
    redraw();
  };
  const holder = sortBy && !isPrinting() ? cell.appendChild(button(`${id}-sort-${index}`, "", sort)) : cell;
  // A heading may break after a dot, as metric paths are long.
  holder.append(...name.split(/(?<=\.)/).flatMap((part) => [part, el("wbr")]));
  return cell;
}

/** Each part begins with the first column, which names the rows. */
function inParts<Row>(columns: Column<Row>[], perPart: number): Column<Row>[][] {
  const parts = Math.ceil((columns.length - 1) / (perPart - 1));
  if (parts <= 1) return [columns];
  const size = Math.ceil((columns.length - 1) / parts);
  return Array.from({ length: parts }, (_, part) => [
    ...columns.slice(0, 1),
    ...columns.slice(1 + part * size, 1 + (part + 1) * size),
  ]);
}

/** The first column names the rows, and stays in view when the table is scrolled sideways. */
export function table<Row>(
  id: string,
  columns: Column<Row>[],
  rows: Row[],
  options: TableOptions<Row> = {},
): HTMLElement {
  const { firstRows = Infinity, printedColumns = 9, decorate } = options;
  const holder = el("div", { class: "table" });
  const tableOf = (part: Column<Row>[], shown: Row[]): HTMLElement => {
    const head = el(
      "tr",
      {},
      part.map((column, index) => heading(id, column, index, redraw)),
    );
    const body = shown.map((row) => {
      const element = el(
        "tr",
        {},
        part.map(({ cell, isNumeric }) => el("td", isNumeric ? { class: "number" } : {}, cell(row))),
      );
      decorate?.(element, row);
      return element;
    });
    return el("table", {}, el("thead", {}, head), el("tbody", {}, body));
  };
  const toggle = (): void => {
    if (!expanded.delete(id)) expanded.add(id);
    redraw();
  };
  const draw = (): void => {
    const shown = sorted(rows, columns, sortings.get(id)).slice(
      0,
      isPrinting() || expanded.has(id) ? Infinity : firstRows,
    );
    const parts = inParts(columns, isPrinting() ? printedColumns : Infinity).map((part) => tableOf(part, shown));
    holder.replaceChildren(el("div", { id: `${id}-table`, class: "scrolls", tabindex: "0" }, parts));
    const more = expanded.has(id) ? "Show fewer" : `Show ${plural(rows.length - firstRows, "more row")}`;
    if (rows.length > firstRows) holder.append(button(`${id}-more`, more, toggle, { class: "more" }));
  };
  const redraw = (): void => {
    const restore = rememberReader();
    draw();
    restore();
  };
  draw();
  return holder;
}

/** A table of texts in a fixed order. */
export function textTable(id: string, names: string[], rows: string[][], numbersFrom = Infinity): HTMLElement {
  const columns = names.map((name, index) => ({
    name,
    cell: (row: string[]) => row[index] ?? "",
    isNumeric: index >= numbersFrom,
  }));
  return table(id, columns, rows);
}

/** A column of numbers that sorts by them. */
export function numberColumn<Row>(
  name: string,
  sortBy: (row: Row) => number | null,
  format: (value: number) => string,
  unknown = "–",
): Column<Row> {
  const cell = (row: Row): string => {
    const value = sortBy(row);
    return value === null ? unknown : format(value);
  };
  return { name, cell, isNumeric: true, sortBy };
}

/** A column of names. A name breaks only if it is long. */
export function nameColumn<Row>(name: string, text: (row: Row) => string): Column<Row> {
  return { name, cell: (row) => el("div", { class: "name" }, text(row)), sortBy: (row) => text(row) || null };
}
