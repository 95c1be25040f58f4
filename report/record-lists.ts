// The records that a user's program lost, or may have lost, one on a line, so that the user can look each one up.
import { ofType } from "../analysis/observations/processes.ts";
import type { ObservedRun } from "../analysis/observations/run.ts";
import type { OffsetRange } from "../model/events.ts";
import { hasIds, positionsOf, RecordIds, type RecordPosition } from "../model/record-ids.ts";

/** A reset can skip a backlog of any size. Beyond this many lines, a range of offsets takes one line. */
const MAX_SINGLE_RECORDS = 1_000_000;

type Listed = OffsetRange & { group: string; reason?: string };

/** Returns the function that gives a record's id or key, or null if it has none. */
function idLookup({ start, events }: ObservedRun): (position: RecordPosition) => string | null {
  const generated = new Set(
    start.scenario.topics.flatMap((topic) => (topic.records && hasIds(topic) ? topic.name : [])),
  );
  const ids = new RecordIds(start.runId ?? "", []);
  const keys = new Map<string, string>();
  for (const event of ofType(events, "record-keys")) {
    for (const [offset, key] of event.keys) keys.set(`${event.topic} ${event.partition} ${offset}`, key);
  }
  return (position) => {
    const { topic, partition, offset } = position;
    return generated.has(topic) ? ids.idOf(position) : (keys.get(`${topic} ${partition} ${offset}`) ?? null);
  };
}

function textOf(ranges: Listed[], run: ObservedRun): string {
  const idOf = idLookup(run);
  const lines: string[] = [];
  for (const range of ranges) {
    const { group, topic, partition, from, to, reason } = range;
    if (lines.length + to - from > MAX_SINGLE_RECORDS) {
      lines.push(JSON.stringify({ group, topic, partition, from, to, reason }));
      continue;
    }
    for (const position of positionsOf([range]))
      lines.push(JSON.stringify({ group, ...position, id: idOf(position), reason }));
  }
  return `${lines.join("\n")}\n`;
}

/** A list that would be empty is left out. */
export function recordLists(run: ObservedRun): [list: "lost" | "undecided", text: string][] {
  const groups = run.window.whole ? run.groups.filter(({ source }) => !source.knowsCode) : [];
  const lists: ["lost" | "undecided", Listed[]][] = [
    ["lost", groups.flatMap(({ group, records }) => records.skipped.map((range) => ({ ...range, group })))],
    ["undecided", groups.flatMap(({ group, records }) => records.undecided.map((range) => ({ ...range, group })))],
  ];
  return lists.filter(([, ranges]) => ranges.length > 0).map(([list, ranges]) => [list, textOf(ranges, run)]);
}
