// What followed when another broker took over the group.
import { CLIENTS } from "../../model/clients.ts";
import { categoryOf } from "../attribution/faults.ts";
import { appOf, faultAsCause } from "../attribution/root-causes.ts";
import { ofType } from "../observations/processes.ts";
import { between } from "../sorted.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { plural, sentence } from "../wording.ts";
import { isInProgress } from "./fault-in-progress.ts";
import { clientLog } from "./kafka-log.ts";
import { describeCost } from "./phrases.ts";
import { faultOccurrence, findingRule, worstOfEach } from "./rule.ts";
import { interruptionBy, outlast } from "./timer-advice.ts";

/** A shorter wait for the coordinator is not worth any advice. */
const NOTICEABLE_MS = 1_000;

export const coordinatorFailover = findingRule({
  detect(group) {
    const { processes } = group.observed;
    const [proc] = processes;
    if (!proc) return [];
    const failovers = group.faults.filter(
      (span) => categoryOf(span) === "moves-coordinator" && !isInProgress(span, group),
    );
    return worstOfEach(
      failovers,
      ({ fault }) => fault.do === "failover" && fault.signal,
      ({ startMs, endMs }) => endMs - startMs,
    ).map(({ worst, all }) => {
      const evictions = group.evictions.filter(({ fault }) => fault && all.includes(fault));
      const startsMs = new Set(all.map(({ startMs }) => startMs));
      const rejoins = group.rebalances.filter(
        ({ rootCause }) => rootCause?.kind === "failover" && startsMs.has(rootCause.startMs),
      );
      const commitsSynchronously = processes.some((each) => {
        const commit = each.source.knowsCode && appOf(each, group.scenario)?.commit;
        return commit === "sync" || commit === "per-record";
      });
      const failedCommits = all.flatMap(({ startMs, endMs }) =>
        ofType(between(group.observed.events, startMs, endMs), "commit-failed"),
      );
      return {
        kind: "coordinator-failover",
        occurrences: all.map(faultOccurrence),
        cost: costOf([...rejoins, ...group.rebalancesOf(evictions)], group.window, group.outagesFrom(all)),
        proc,
        worst,
        evictions,
        rejoins,
        blocksCommits: commitsSynchronously && worst.endMs - worst.startMs >= NOTICEABLE_MS,
        failedCommits: failedCommits.length,
        lagRise: group.lagRise(worst.startMs, worst.endMs),
      };
    });
  },
  describe({ proc, worst, evictions, rejoins, blocksCommits, failedCommits, lagRise, occurrences, cost }) {
    const { rejoinsWhenCoordinatorMoves, stopsOnSessionTimeout } = CLIENTS[proc.client];
    const isHarmless = evictions.length === 0 && rejoins.length === 0 && worst.endMs < Infinity;
    return [
      sentence(faultAsCause(worst).text),
      occurrences.length > 1 ? `There were ${occurrences.length} such failovers.` : null,
      isHarmless
        ? "It caused no rebalance: the new coordinator loads the members and offsets, and restarts their session timers."
        : null,
      rejoins.length > 0 && rejoinsWhenCoordinatorMoves
        ? "This client joins the group again after NOT_COORDINATOR."
        : null,
      evictions.length > 0 ? `It led to ${plural(evictions.length, "eviction")}.` : null,
      stopsOnSessionTimeout && evictions.some(({ kind }) => kind === "sessionTimeout")
        ? "This client drops its member id when its own session timer runs out, and the new coordinator waits a whole session for that id."
        : null,
      blocksCommits ? "A member that commits synchronously processes nothing while its commit waits." : null,
      lagRise ? `Nothing could be committed, so the lag rose by ${plural(lagRise, "record")}.` : null,
      failedCommits > 0 ? `${plural(failedCommits, "commit")} failed meanwhile.` : null,
      isHarmless && cost.pausedPartitionSeconds === 0 ? null : `That cost ${describeCost(cost)}.`,
    ];
  },
  advise({ evictions: [first], worst, blocksCommits, rejoins }, group) {
    const { fault } = worst;
    if (fault.do !== "failover") return [];
    const hazard = first && { ...interruptionBy(worst, first.proc), expired: first.kind };
    return [
      first && hazard
        ? outlast("To keep members in the group through such a failover", first.proc, hazard, group)
        : null,
      fault.detectionMs >= NOTICEABLE_MS
        ? [
            "Stop brokers with SIGTERM where you can: a killed broker keeps its groups until broker.session.timeout.ms has passed.",
          ]
        : null,
      fault.loadingMs >= NOTICEABLE_MS
        ? [
            "The time to load a group grows with the size of its partition of __consumer_offsets, so check that it is being compacted.",
          ]
        : null,
      !first && rejoins.length > 0 ? ["No setting prevents that rebalance."] : null,
      blocksCommits ? ["To go on processing meanwhile, commit asynchronously or automatically."] : null,
      !first && rejoins.length === 0 && fault.detectionMs + fault.loadingMs < NOTICEABLE_MS
        ? ["Nothing needs changing."]
        : null,
    ];
  },
  kafkaLog: ({ proc }) => ({
    ...clientLog(proc, ["is unavailable or invalid", "Rediscovery will be attempted"]),
    broker: ["Finished loading of metadata from __consumer_offsets"],
  }),
});
