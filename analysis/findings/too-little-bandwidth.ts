// The `too-little-capacity` finding for a link that cannot carry its member's records in time.
import { COORDINATOR } from "../../model/events.ts";
import { throttlesRecords } from "../../model/scenario.ts";
import { partitionRates } from "../../model/weights.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import { delaysFetchReplies } from "../attribution/faults.ts";
import { describeFault } from "../attribution/root-causes.ts";
import { during, type FaultSpan, type MemberProcess, ofType } from "../observations/processes.ts";
import { between } from "../sorted.ts";
import { plural } from "../wording.ts";
import { nameFor } from "./advice.ts";
import { whyNotMoreMembers } from "./overloads.ts";
import { faultOccurrence, findingRule } from "./rule.ts";

/** Whether a fault other than a bandwidth limit may have delayed the fetch that timed out then. */
function hasOtherCause(proc: MemberProcess, atMs: number, faults: FaultSpan[]): boolean {
  const sentMs = atMs - proc.settings["request.timeout.ms"];
  return faults
    .filter(
      ({ member, startMs, endMs }) => [proc.member, COORDINATOR].includes(member) && startMs < atMs && endMs > sentMs,
    )
    .some((span) => delaysFetchReplies(span) && span.fault.do !== "bandwidth");
}

export const tooLittleBandwidth = findingRule({
  detect(group) {
    const { observed, processes, window, scenario, faults } = group;
    const throttles = faults.filter(({ fault }) => throttlesRecords(fault));
    const holdings = groupBy(throttles.length > 0 ? observed.ownership.holdings : [], ({ proc }) => proc);
    const overloads = throttles.flatMap((span) => {
      const { fault, member, startMs } = span;
      return processes.of(member).flatMap((proc) => {
        const endMs = Math.min(span.endMs, proc.endMs, window.toMs);
        const lastMs = Math.min(endMs, scenario.durationMs) - 1;
        if (fault.do !== "bandwidth" || lastMs < startMs) return [];
        const topics = group.topicsAt(proc.topics, lastMs);
        const recordBytes = new Map(topics.map((each) => [each.name, each.recordBytes]));
        const rateOf = partitionRates(topics);
        const held = (holdings.get(proc) ?? []).filter((holding) => during(holding, lastMs));
        const bytesOf = (each: (typeof held)[number]): number => rateOf(each) * (recordBytes.get(each.topic) ?? 0);
        const bytesPerSecond = Math.round(sum(held.map(bytesOf)));
        const timedOut = ofType(between(proc.events, startMs, endMs), "disconnected").some(
          ({ link, reason, atMs }) =>
            link === "data" && reason === "request-timeout" && !hasOtherCause(proc, atMs, faults),
        );
        const load = bytesPerSecond / fault.bytesPerSecond;
        const canShare = held.every((each) => bytesOf(each) < fault.bytesPerSecond);
        const lagRise = group.lagRise(startMs, endMs) ?? 0;
        // Lag also rises with each producer batch, so require it to show half of what the link could not carry.
        const arrived = sum(held.map((each) => (rateOf(each) * (lastMs - Math.max(startMs, each.startMs))) / 1000));
        const fellBehind = load > 1 && lagRise > (arrived * (1 - 1 / load)) / 2;
        return fellBehind || timedOut ? [{ proc, span, bytesPerSecond, load, canShare, timedOut, lagRise }] : [];
      });
    });
    const worst = highest(overloads, ({ load }) => load);
    const occurrences = overloads.map(({ span }) => faultOccurrence(span));
    return worst ? [{ kind: "too-little-capacity", occurrences, weight: worst.lagRise, ...worst }] : [];
  },
  describe: ({ span, bytesPerSecond, timedOut, lagRise }) => [
    `${span.member} ${describeFault(span)}, while its partitions got ${plural(bytesPerSecond, "byte")} of records a second.`,
    timedOut ? "A fetch took longer than request.timeout.ms, so the client discarded what it had received." : null,
    lagRise > 0 ? `The group's lag rose by ${plural(lagRise, "record")}.` : null,
  ],
  advise({ proc, load, canShare, timedOut }, group) {
    const orMembers = canShare && !whyNotMoreMembers(group);
    const [bytes, timeout] = [nameFor(proc, "max.partition.fetch.bytes"), nameFor(proc, "request.timeout.ms")];
    const fitFetch = `Lower ${bytes} or raise ${timeout}, so that a full fetch arrives in time.`;
    return [
      load > 1
        ? [
            orMembers
              ? "Raise the link's bandwidth, compress the records, or add members so that each link carries less."
              : "Raise the link's bandwidth, or compress the records.",
          ]
        : null,
      timedOut ? [fitFetch, bytes, timeout] : null,
    ];
  },
});
