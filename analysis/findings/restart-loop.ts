// Replicas that their liveness probe stopped: `restart-loop` if it stopped one of them twice, and otherwise `liveness-kill`.
import { lacksHeartbeatThread } from "../../model/clients.ts";
import type { LivenessSpec } from "../../model/controllers.ts";
import type { Pool } from "../../model/scenario.ts";
import { groupBy, highest } from "../../util/collections.ts";
import type { LivenessKill } from "../attribution/controller-steps.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { halts } from "../attribution/faults.ts";
import { appOf } from "../attribution/root-causes.ts";
import { type FaultSpan, isSignal, type MemberProcess } from "../observations/processes.ts";
import { POLL_SIZES, roundDown } from "../remedies/ladders.ts";
import { probeOnPolling, withoutProbe } from "../remedies/pools.ts";
import { recordsPerPoll } from "../remedies/timers.ts";
import { touching } from "../sorted.ts";
import { hasSetting } from "../symptoms/membership.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { duration, listed, number, plural, sentence } from "../wording.ts";
import { propose } from "./advice.ts";
import { describeCost, describeHoldup, describeOrigin } from "./phrases.ts";
import { type Advice, findingRule } from "./rule.ts";
import { interruptionBy } from "./timer-advice.ts";
import { rareFailures, workloadOf } from "./workload.ts";

/** A probe should wait at least this many times the longest expected time between polls. */
const MARGIN = 1.5;

type ProbedPool = Pool & { liveness: LivenessSpec };

export const restartLoop = findingRule({
  detect(group) {
    const { scenario, window, controllers } = group;
    const measured = controllers.kills.filter(({ atMs }) => atMs >= window.fromMs);
    return Array.from(
      groupBy(measured, ({ proc }) => proc.pool),
      ([name, kills]) => {
        const steps = new Set<number | null | undefined>(kills.map(({ step }) => step));
        const signals = group.faults.filter(({ step }) => steps.has(step));
        // A kill in the middle of a rebalance makes that one longer, and begins no new one.
        const rebalances = [
          ...group.rebalances.filter(({ rootCause }) => steps.has(rootCause?.step)),
          ...kills.flatMap(({ atMs }) => touching(group.rebalances, { startMs: atMs, endMs: atMs })),
        ];
        const replicas = new Set(kills.map(({ member }) => member.replace(/\/\d+$/, "")));
        return {
          kind: replicas.size < kills.length ? "restart-loop" : "liveness-kill",
          occurrences: kills.map(({ member, sinceMs, atMs, step, origin }) => ({
            members: [member],
            startMs: sinceMs,
            endMs: atMs,
            steps: [step, origin?.step],
          })),
          cost: costOf(rebalances, window, group.outagesFrom(signals)),
          pool: scenario.pools.find((pool) => pool.name === name) as ProbedPool,
          kills,
          first: kills[0] as LivenessKill,
          replicas: [...replicas],
          forced: new Set(signals.filter(({ fault }) => fault.do === "kill").map(({ step }) => step)).size,
        };
      },
    );
  },
  describe({ kind, pool, kills, first, replicas, forced, cost }) {
    const { needs, withinMs, graceMs } = pool.liveness;
    const lack = `${duration(withinMs)} without ${needs === "polling" ? "a poll" : "a partition"}`;
    const spanMs = (kills.at(-1)?.atMs ?? 0) - first.atMs;
    const backoffMs = highest(kills, (kill) => kill.backoffMs)?.backoffMs ?? 0;
    const share = kills.length === 1 ? "It" : `In ${number(forced)} of these the replica`;
    return [
      kind === "restart-loop"
        ? `A restart loop: the liveness probe stopped ${plural(replicas.length, "replica")} ${number(kills.length)} times in ${duration(spanMs)}, each after ${lack}.`
        : `The liveness probe stopped ${listed(replicas)} after ${lack}.`,
      describeWhy(first, kills.length > 1),
      first.origin && first.origin.text !== first.rootCause?.text ? describeOrigin(first.origin) : null,
      forced > 0
        ? `${share} had not closed after its grace period of ${duration(graceMs)} and was killed, so it neither committed nor left the group.`
        : null,
      backoffMs > 0 ? `CrashLoopBackOff kept a replica down for up to ${duration(backoffMs)}.` : null,
      `That cost ${describeCost(cost)}.`,
    ];
  },
  advise({ pool, kills, first }, group) {
    if (pool.liveness.needs === "polling") return fitBetweenPolls(pool, kills, group);
    const notHealth: Advice = [
      "Do not use the assignment as a health check. A healthy member has no partitions while it waits for a rebalance, or if there are too few partitions, and restarting it causes another rebalance.",
    ];
    if (first.proc.source.knowsCode) return [notHealth, ...fitBetweenPolls(pool, kills, group)];
    return [notHealth, { goal: "Until the probe checks that the program polls", ...withoutProbe(pool) }];
  },
});

function describeWhy({ needs, member, rootCause, rebalance, proc }: LivenessKill, several: boolean): string | null {
  const lead = several ? "The first time, " : "";
  if (rootCause) return sentence(`${lead}${rootCause.text}`);
  if (needs === "polling") return null;
  if (!rebalance)
    return proc.admissions.length > 0 ? sentence(`${lead}the group had no partition for ${member}`) : null;
  const holdup = rebalance.holdup ? `: ${describeHoldup(rebalance.holdup)}` : "";
  return sentence(`${lead}${member} was waiting for a rebalance${holdup}`);
}

/** How long the fault would have held the member up. A pause or a stall ends early with the process that is killed. */
function blockedMsBy(span: FaultSpan, proc: MemberProcess, { scenario }: ExplainedGroup): number {
  const action = scenario.timeline[span.step ?? -1];
  const wasCutShort = !isSignal(span) && span.endMs >= proc.endMs && action && "forMs" in action;
  const endMs = wasCutShort ? span.startMs + (action.forMs ?? Infinity) : span.endMs;
  return interruptionBy({ ...span, endMs }, proc).blockedMs;
}

/** Shortens the time between polls until the probe allows it, and has the probe allow what cannot be shortened. */
function fitBetweenPolls(pool: ProbedPool, kills: LivenessKill[], group: ExplainedGroup): (Advice | null)[] {
  const { scenario } = group;
  const { withinMs, needs } = pool.liveness;
  const { proc } = kills.at(-1) as LivenessKill;
  // A member that held up the rebalance kept its partitions, but would fail a probe on polling.
  const blocked = kills.flatMap((kill) => (kill.rebalance?.holdup ? [kill, kill.rebalance.holdup] : [kill]));
  const blocks = blocked.map(({ fault, proc }) => (fault ? blockedMsBy(fault, proc, group) : 0));
  const finite = blocks.filter((blockedMs) => blockedMs < Infinity);
  if (finite.length === 0 && needs === "polling")
    return [["That fault never ended by itself, so the restart was right. No longer wait would have helped."]];

  const workload = workloadOf(proc, group);
  // A batch that waited for a shared dependency took longer than the record time says.
  const observedMs = kills.map(({ batch, poison }) => (batch && !poison ? batch.meanRecordMs : 0));
  const recordMs = [workload.recordMs, ...observedMs].reduce((a, b) => Math.max(a, b));
  const pollsBatches = hasSetting(proc, "max.poll.records") && !lacksHeartbeatThread(proc.client);
  const app = appOf(proc, scenario);
  // With workers, the poll loop processes no record itself. It waits for them only when it gives up partitions.
  const present = app?.workers ? 0 : pollsBatches ? proc.settings["max.poll.records"] : 1;
  const records = Math.min(present, roundDown(POLL_SIZES, withinMs / 2 / MARGIN / recordMs) ?? 1);
  const smaller =
    records < present
      ? propose("To finish each batch well within the probe's time limit", proc, scenario, (each) =>
          recordsPerPoll(each, records),
        )
      : null;
  const idleMs = app?.idleBetweenPollsMs ?? 0;
  const retriesMs = Math.max(0, rareFailures(workload, records) - 1) * (workload.failing?.ms ?? 0);
  const workMs =
    records * recordMs + retriesMs + workload.slowestRecordMs + workload.callbacksMs + workload.commitMs + idleMs;
  const expectedMs = MARGIN * (workMs + (highest(finite, (blockedMs) => blockedMs) ?? 0));
  // The probe must wait longer if nothing else changes, whatever the estimate says.
  const mustRise =
    needs === "polling" && (!smaller || kills.some(({ fault, batch }) => !batch && !(fault && halts(fault))));
  const probe = probeOnPolling(pool, Math.max(expectedMs, mustRise ? withinMs + 1 : 0)) ?? withoutProbe(pool);
  const changesProbe = Object.keys(probe.poolChanges).length > 0;
  return [smaller, changesProbe ? { goal: "To leave a replica running that is only slow or waiting", ...probe } : null];
}
