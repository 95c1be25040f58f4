import { COORDINATOR } from "../../model/events.ts";
import { throttlesRecords } from "../../model/scenario.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import { during, type FaultSpan, type MemberProcess, ofType } from "../observations/processes.ts";
import { between } from "../sorted.ts";
import { number, plural } from "../wording.ts";
import { predicate } from "./culprits.ts";
import type { Dossier } from "./dossier.ts";
import type { Draft } from "./draft.ts";

/** Whether something else than a bandwidth may have held up the fetch that timed out then. */
function heldUp(proc: MemberProcess, atMs: number, faults: FaultSpan[]): boolean {
  const sentMs = atMs - proc.settings["request.timeout.ms"];
  return faults.some(
    ({ fault, member, startMs, endMs }) =>
      (member === proc.member || member === COORDINATOR) &&
      (fault.do === "pause" || ((fault.do === "isolate" || fault.do === "latency") && fault.link !== "coordinator")) &&
      startMs < atMs &&
      endMs > sentMs,
  );
}

/** Links that could not carry their members' records: too many of them a second, or too many in one fetch. */
export function thinLinkDrafts(dossier: Dossier): Draft[] {
  const { observed, processes, window, scenario } = dossier;
  const throttles = dossier.faults.filter(({ fault }) => throttlesRecords(fault));
  const holdings = groupBy(throttles.length > 0 ? observed.ownership.holdings : [], ({ proc }) => proc);
  const choked = throttles.flatMap((span) => {
    const { fault, member, startMs } = span;
    return processes.of(member).flatMap((proc) => {
      const endMs = Math.min(span.endMs, proc.endMs, window.toMs);
      const lastMs = Math.min(endMs, scenario.durationMs) - 1;
      if (fault.do !== "bandwidth" || lastMs < startMs) return [];
      const topics = dossier.topicsAt(proc.topics, lastMs);
      const perPartition = new Map(topics.map((each) => [each.name, each.rate / each.partitions]));
      const recordBytes = new Map(topics.map((each) => [each.name, each.recordBytes]));
      const rateOf = (topic: string): number => perPartition.get(topic) ?? 0;
      const held = (holdings.get(proc) ?? []).filter((holding) => during(holding, lastMs));
      const needed = Math.round(sum(held.map(({ topic }) => rateOf(topic) * (recordBytes.get(topic) ?? 0))));
      const timeouts = ofType(between(proc.events, startMs, endMs), "disconnected").filter(
        ({ link, reason, atMs }) =>
          link === "data" && reason === "request-timeout" && !heldUp(proc, atMs, dossier.faults),
      ).length;
      const load = needed / fault.bytesPerSecond;
      const rise = dossier.lagRise(startMs, endMs) ?? 0;
      // Lag also rises with each producer batch, so it has to show a good part of what the link could not carry.
      const arrived = sum(held.map((each) => (rateOf(each.topic) * (lastMs - Math.max(startMs, each.startMs))) / 1000));
      return (load > 1 && rise > (arrived * (1 - 1 / load)) / 2) || timeouts > 0
        ? [{ span, needed, load, timeouts, rise }]
        : [];
    });
  });
  const worst = highest(choked, ({ load }) => load);
  if (!worst) return [];
  const { span, needed, load, timeouts, rise } = worst;
  return [
    {
      kind: "too-little-capacity",
      incidents: choked.map(({ span: { member, startMs, endMs, step } }) => ({
        members: [member],
        startMs,
        endMs,
        steps: [step],
      })),
      sentences: [
        `${span.member} ${predicate(span)}, while its partitions got ${plural(needed, "byte")} of records a second.`,
        timeouts > 0
          ? "A fetch took longer than request.timeout.ms, and was given up with all that it had received."
          : null,
        rise > 0 ? `Lag rose by ${number(rise)}.` : null,
      ],
      tips: [
        load > 1 ? ["Widen the link, compress the records, or add members so that each link carries less."] : null,
        timeouts > 0
          ? [
              "Lower max.partition.fetch.bytes or raise request.timeout.ms, so that a full fetch arrives in time.",
              "max.partition.fetch.bytes",
              "request.timeout.ms",
            ]
          : null,
      ],
      weight: rise,
    },
  ];
}
