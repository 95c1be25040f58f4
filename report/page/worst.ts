// The tables of the partitions that were paused longest, and of the members that troubled their group most.
import type { PausedPartition, TroubledMember } from "../../analysis/metrics/worst.ts";
import { duration, number } from "../../analysis/wording.ts";
import { partitionName } from "../../protocol/partitions.ts";
import type { BehindPartition } from "../view/types.ts";
import { el } from "./dom.ts";
import type { Pane } from "./pane.ts";
import { type Column, nameColumn, numberColumn, table } from "./table.ts";
import { formatPeriod, formatTime } from "./time-axis.ts";

const FIRST_ROWS = 5;

export function worstTables({ index, view }: Pane): HTMLElement {
  const { partitions, members, behind } = view.worst;
  if (partitions.length + members.length + behind.length === 0)
    return el("p", { class: "hint" }, view.metrics.unrecovered === null ? "Not known." : "No partition was paused.");
  const groupColumns = view.groups.length > 1 ? [nameColumn<{ group: string }>("Group", ({ group }) => group)] : [];
  const nameColumns: Column<PausedPartition | BehindPartition>[] = [
    nameColumn("Partition", ({ topic, partition }) => partitionName(topic, partition)),
    ...groupColumns,
  ];
  const behindColumns: Column<BehindPartition>[] = [
    ...nameColumns,
    numberColumn("Records waiting at the end", ({ waiting }) => waiting, number),
    numberColumn("Oldest had waited", ({ oldestMs }) => oldestMs, duration),
  ];
  const partitionColumns: Column<PausedPartition>[] = [
    ...nameColumns,
    numberColumn("Paused in all", ({ pausedMs }) => pausedMs, duration),
    numberColumn("Outages", ({ outages }) => outages, number),
    {
      name: "Longest outage",
      isNumeric: true,
      cell: ({ longestOutage: { startMs, endMs } }) =>
        endMs === null ? `from ${formatTime(startMs)} on` : formatPeriod(startMs, endMs),
      sortBy: ({ longestOutage: { startMs, endMs } }) => (endMs ?? view.endMs) - startMs,
    },
  ];
  const memberColumns: Column<TroubledMember>[] = [
    nameColumn("Member", ({ member }) => member),
    ...groupColumns,
    numberColumn("Evictions", ({ evictions }) => evictions, number),
    numberColumn("Rebalances held up", ({ rebalancesHeldUp }) => rebalancesHeldUp, number),
    numberColumn("Rebalances triggered", ({ rebalancesTriggered }) => rebalancesTriggered, number),
    numberColumn(
      "Its partitions paused (partition\u2011s)",
      ({ pausedPartitionSeconds }) => pausedPartitionSeconds,
      number,
    ),
  ];
  const options = { firstRows: FIRST_ROWS };
  return el(
    "div",
    { class: "pair" },
    partitions.length > 0 && table(`worst-partitions-${index}`, partitionColumns, partitions, options),
    members.length > 0 && table(`worst-members-${index}`, memberColumns, members, options),
    behind.length > 0 && table(`behind-partitions-${index}`, behindColumns, behind, options),
  );
}
