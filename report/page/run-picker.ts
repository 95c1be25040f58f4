// The controls that choose which runs of a comparison are open.
import type { ComparisonView, RunLink } from "../view/types.ts";
import { DEFAULT_PLACE } from "./address.ts";
import { button, el } from "./dom.ts";
import { addressOfRuns, go, here } from "./navigation.ts";

type LabelledRun = RunLink & { label: string };

/** In the order of the table's rows. */
export function runsOf({ rows }: ComparisonView): LabelledRun[] {
  return rows.flatMap(({ name, runs }) => runs.map((run) => ({ ...run, label: `${name}, seed ${run.seed}` })));
}

function picker(
  id: string,
  name: string,
  comparison: ComparisonView,
  chosen: string,
  none?: string,
): HTMLSelectElement {
  const options = runsOf(comparison)
    .filter(({ isStored }) => isStored)
    .map(({ id, label, verdict }) => el("option", { value: id }, verdict === "pass" ? label : `${label} (${verdict})`));
  const select = el("select", { id, "aria-label": name }, none ? el("option", { value: "" }, none) : null, options);
  select.value = chosen;
  return select;
}

function open(pickers: HTMLSelectElement[]): void {
  void go({ ...DEFAULT_PLACE, metric: here().metric, runs: pickers.map(({ value }) => value).filter(Boolean) });
}

/** Below the table. It starts with the first and the last row. */
export function sideBySideChoice(comparison: ComparisonView): HTMLElement | null {
  const stored = runsOf(comparison).filter(({ isStored }) => isStored);
  const [first] = stored;
  const other = stored.findLast((run) => run !== first && run.seed === first?.seed) ?? stored[1];
  if (!first || !other) return null;
  const left = picker("choose-first", "First run", comparison, first.id);
  const right = picker("choose-second", "Second run", comparison, other.id);
  const show = button("side-by-side", "Show side by side", () => open([left, right]));
  return el("div", { class: "controls run-picker" }, left, "and", right, show);
}

/** Above the open runs. */
export function runNavigation(comparison: ComparisonView): HTMLElement {
  const [first = "", second = ""] = here().runs;
  const left = picker("first-run", "First run", comparison, first);
  const right = picker("second-run", "Second run", comparison, second, "no other run");
  const back = el("a", { id: "back", href: addressOfRuns([]) }, "← Comparison");
  const navigation = el("nav", { class: "controls run-picker" }, back, left, "beside", right);
  navigation.addEventListener("change", () => open([left, right]));
  return navigation;
}
