// The table of a run's rebalances.
import { duration, number, some } from "../../analysis/wording.ts";
import type { RebalanceView } from "../view/types.ts";
import { button, el } from "./dom.ts";
import { isNarrow } from "./medium.ts";
import type { Pane } from "./pane.ts";
import { openRebalance } from "./rebalance-dialog.ts";
import { type Column, nameColumn, numberColumn, table } from "./table.ts";
import { formatTime } from "./time-axis.ts";
import { causeOf, rebalanceTitle } from "./titles.ts";

const FIRST_ROWS = { alone: 25, compared: 5 };

function heldUpBy({ absent, heldUpBy }: RebalanceView): string {
  return absent.length > 0 ? `${some(absent, 1)}, in vain` : (heldUpBy ?? "");
}

export function rebalanceTable(pane: Pane, compared: boolean): HTMLElement {
  const { view, index } = pane;
  const id = `rebalances-${index}`;
  const counted = view.rebalances.filter((each) => each.number !== null);
  if (counted.length === 0)
    return el(
      "p",
      { class: "hint" },
      view.metrics.rebalances === null ? "Not known." : "No rebalance after the warm-up.",
    );
  const times: Column<RebalanceView>[] = [
    numberColumn("At", ({ startMs }) => startMs, formatTime),
    numberColumn("Took", ({ startMs, endMs }) => (endMs === null ? null : endMs - startMs), duration, "unfinished"),
  ];
  const why: Column<RebalanceView> = {
    name: "Why",
    cell: (each) => [
      el("b", {}, view.groups.length > 1 && [el("bdi", {}, each.group), ": "], causeOf(each)),
      el("div", { class: "why" }, each.explanation),
    ],
    sortBy: causeOf,
  };
  const columns: Column<RebalanceView>[] = [
    {
      name: "#",
      cell: (each) =>
        button(`${id}-${each.key}`, each.key, () => openRebalance(pane, each), {
          class: "badge",
          "aria-label": `${rebalanceTitle(each)}: show its messages`,
        }),
      sortBy: (each) => each.number,
    },
    // A phone has room for one of these without scrolling.
    ...(isNarrow() ? [why, ...times] : [...times, why]),
    ...(counted.some(heldUpBy) ? [nameColumn("Held up by", heldUpBy)] : []),
    numberColumn("Generation", ({ generation }) => generation, number),
    numberColumn("Paused (partition\u2011s)", ({ cost }) => cost?.pausedPartitionSeconds ?? null, number),
    numberColumn("Lag rise", ({ cost }) => cost?.lag ?? null, number),
    numberColumn("Duplicates", ({ cost }) => cost?.duplicates ?? null, number),
  ];
  return table(id, columns, counted, {
    firstRows: compared ? FIRST_ROWS.compared : FIRST_ROWS.alone,
    decorate(element, each) {
      element.className = "clickable";
      element.addEventListener("click", ({ target }) => {
        // A drag that selects text ends in a click too.
        if (!(target instanceof HTMLButtonElement) && getSelection()?.isCollapsed) openRebalance(pane, each);
      });
    },
  });
}
