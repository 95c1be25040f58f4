import { CLIENTS } from "../../model/clients.ts";
import { COORDINATOR } from "../../model/events.ts";
import { faultAsCause } from "../attribution/root-causes.ts";
import { isSignal } from "../observations/processes.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { duration, plural, sentence } from "../wording.ts";
import { isInProgress } from "./fault-in-progress.ts";
import { clientLog } from "./kafka-log.ts";
import { describeCost } from "./phrases.ts";
import { faultOccurrence, findingRule, worstOfEach } from "./rule.ts";
import { interruptionBy, outlast } from "./timer-advice.ts";

export const coordinatorOutage = findingRule({
  detect(group) {
    const [proc] = group.observed.processes;
    if (!proc) return [];
    const faults = group.faults.filter(
      (span) => span.member === COORDINATOR && span.fault.do !== "failover" && !isInProgress(span, group),
    );
    return worstOfEach(faults, isSignal, ({ startMs, endMs }) => endMs - startMs).map(({ worst, all }) => {
      const evictions = group.evictions.filter(({ fault }) => fault && all.includes(fault));
      const steps = new Set(all.map(({ step }) => step));
      const rejoins = group.rebalances.filter(
        ({ rootCause }) => rootCause?.member === COORDINATOR && steps.has(rootCause.step),
      );
      const cost = costOf([...rejoins, ...group.rebalancesOf(evictions)], group.window, group.outagesFrom(all));
      const facts = { proc, worst, evictions, exited: isSignal(worst), downMs: worst.endMs - worst.startMs };
      return { kind: "coordinator-outage", occurrences: all.map(faultOccurrence), cost, ...facts };
    });
  },
  describe({ worst, exited, downMs, evictions, occurrences, cost }) {
    const down = downMs < Infinity ? ` and was down for ${duration(downMs)}` : " and did not come back";
    const evicted = `${plural(evictions.length, "member")} ${evictions.length === 1 ? "was" : "were"} evicted as a result.`;
    const harmless = exited
      ? "A coordinator that starts again loads the members and offsets, and restarts their session timers."
      : "No session ran out meanwhile.";
    return [
      sentence(`${faultAsCause(worst).text}${exited ? down : ""}`),
      occurrences.length > 1 ? `It had ${occurrences.length} such outages.` : null,
      evictions.length > 0 ? evicted : downMs < Infinity ? harmless : null,
      exited && evictions.some(({ proc }) => CLIENTS[proc.client].stopsOnSessionTimeout)
        ? "This client drops its member id when its own session timer runs out, and the restarted coordinator waits a whole session for that id."
        : null,
      `That cost ${describeCost(cost)}.`,
    ];
  },
  advise: ({ evictions: [first], worst }, group) => [
    first
      ? outlast(
          "To keep members in the group through such an outage",
          first.proc,
          { ...interruptionBy(worst, first.proc), expired: first.kind },
          group,
        )
      : null,
    [
      "Here the coordinator is the only broker, so fetches stop too. In a cluster, another broker takes over the group, and members keep reading from the other brokers. Use the failover step to test that.",
    ],
  ],
  kafkaLog: ({ proc, exited }) =>
    clientLog(proc, exited ? ["is unavailable or invalid", "Rediscovery will be attempted"] : []),
});
