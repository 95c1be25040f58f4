// The changes that are tried. Each is proposed only when a run shows that it helps.

import { CLIENTS, refusalOf } from "../model/clients.ts";
import type { ConfigChanges } from "../model/spelling.ts";
import { isEagerStrategy } from "../protocol/rebalance-protocol.ts";
import { BROKER_DEFAULTS, CLASSIC_ONLY_SETTINGS } from "../protocol/settings.ts";
import { sum } from "../util/collections.ts";
import { evictsAt, fallsBehind, pauseEvicts, restartRebalances } from "./breaking-points.ts";
import { playDrill, recoveryOf } from "./figures.ts";
import { configOf, isClassic, isStatic, type Names, type Setup, supports, timersOf, withChanges } from "./setup.ts";
import type { PlayExperiment } from "./trial.ts";

export interface Proposal {
  title: string;
  changes: ConfigChanges;
  /** What the lab cannot measure. */
  caveat?: string;
}

type Lever = (play: PlayExperiment, setup: Setup, names: Names) => Promise<Proposal | null>;

const POLL_SIZES = [500, 250, 100, 50, 20, 10, 5, 2, 1];
const SESSIONS_MS = [6, 8, 10, 12, 15, 20, 25, 30, 45, 60, 90, 120, 180, 300, 600, 900, 1800].map((s) => s * 1000);
const POLL_INTERVALS_MS = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 360].map((minutes) => minutes * 60_000);
/** A new limit is set this far beyond the slowdown, so that it is not the next thing to break. */
const HEADROOM = 2;
/** And this far beyond a pause or a restart, where more would slow the detection of a crash. */
const MARGIN = 1.05;
const UNRELEASED =
  "Under KIP-848 a crashed static member's successor fails with UNRELEASED_INSTANCE_ID until the old session has ended, so it must be started again.";

/** Whether a lost replica's partitions are read again in time, with a heartbeat to spare for the survivors' phase. */
async function recoversInTime(play: PlayExperiment, setup: Setup): Promise<boolean> {
  const { maxRecoveryMs } = setup.goals;
  if (maxRecoveryMs === null) return true;
  const recoveryMs = recoveryOf(await playDrill(play, setup, "loss")) ?? Infinity;
  return recoveryMs + timersOf(setup).heartbeatMs <= maxRecoveryMs;
}

/** The first of these changes that the client accepts and that passes the trial. */
async function firstThat(
  setup: Setup,
  candidates: ConfigChanges[],
  passes: (changed: Setup) => Promise<boolean>,
): Promise<ConfigChanges | null> {
  for (const changes of candidates) {
    const changed = withChanges(setup, changes);
    if (refusalOf(setup.client, configOf(changed)) === null && (await passes(changed))) return changes;
  }
  return null;
}

/** With a heartbeat that still fits three times, and a poll interval that the client accepts beside it. */
function session(setup: Setup, sessionMs: number): ConfigChanges {
  const { heartbeatMs, pollMs } = timersOf(setup);
  const outgrowsPoll = sessionMs > pollMs && !CLIENTS[setup.client].allowsMaxPollBelowSession;
  return {
    ...(sessionMs !== timersOf(setup).sessionMs && { "session.timeout.ms": sessionMs }),
    ...(heartbeatMs * 3 > sessionMs && {
      "heartbeat.interval.ms": Math.min(3_000, 1000 * Math.floor(sessionMs / 3000)),
    }),
    // A member that is still in its session should not miss a rebalance.
    ...(sessionMs > (configOf(setup)["rebalance.timeout.ms"] ?? Infinity) && { "rebalance.timeout.ms": sessionMs }),
    ...(outgrowsPoll && { "max.poll.interval.ms": sessionMs }),
  };
}

/** The present session and longer ones, as far as they could bridge `gapMs` and keep within the bound on recovery. */
function longerSessions(setup: Setup, gapMs: number): ConfigChanges[] {
  if (!isClassic(setup)) return [{}];
  const { sessionMs } = timersOf(setup);
  const leastMs = Math.max(gapMs + 1, BROKER_DEFAULTS["group.min.session.timeout.ms"]);
  return [sessionMs, ...SESSIONS_MS.filter((ms) => ms > sessionMs)]
    .filter((ms) => ms >= leastMs && ms < (setup.goals.maxRecoveryMs ?? Infinity))
    .map((ms) => session(setup, ms));
}

/** With quicker heartbeats a pause may be longer, and survivors hear of a loss sooner. */
function orQuicker(setup: Setup, changes: ConfigChanges): ConfigChanges[] {
  const canQuicken = isClassic(setup) && timersOf(setup).heartbeatMs > 1_000;
  return canQuicken ? [changes, { ...changes, "heartbeat.interval.ms": 1_000 }] : [changes];
}

function longerPollIntervals(setup: Setup, leastMs: number): ConfigChanges[] {
  const longer = POLL_INTERVALS_MS.filter((ms) => ms > Math.max(leastMs, timersOf(setup).pollMs));
  return supports(setup, "max.poll.interval.ms") ? longer.map((ms) => ({ "max.poll.interval.ms": ms })) : [];
}

/** Small polls can cost capacity, when each ends in a commit. */
export const largerPolls: Lever = async (play, setup) => {
  if (!supports(setup, "max.poll.records") || !(await fallsBehind(play, setup, setup.recordMs))) return null;
  const sizes = POLL_SIZES.filter((size) => size > configOf(setup)["max.poll.records"]).reverse();
  const keepsUp = (factor: number) => async (changed: Setup) =>
    !(await fallsBehind(play, changed, factor * setup.recordMs));
  const candidates = sizes.map((size) => ({ "max.poll.records": size }));
  const changes =
    (await firstThat(setup, candidates, keepsUp(1.2))) ?? (await firstThat(setup, candidates, keepsUp(1)));
  return changes && { title: "More records a poll", changes };
};

const outlastSlowdown: Lever = async (play, setup) => {
  const { slowRecordMs } = setup.goals;
  if (!(await evictsAt(play, setup, slowRecordMs))) return null;
  const targetMs = HEADROOM * slowRecordMs;
  const survives = async (changed: Setup): Promise<boolean> =>
    !(await evictsAt(play, changed, targetMs)) && !(await fallsBehind(play, changed, setup.recordMs));
  const now = configOf(setup)["max.poll.records"];
  // The largest that survives is wanted. Those that cannot fit are not worth a run.
  const fewerWithin = (pollMs: number): ConfigChanges[] =>
    POLL_SIZES.filter((size) => supports(setup, "max.poll.records") && size < now && size * targetMs <= pollMs).map(
      (size) => ({ "max.poll.records": size }),
    );
  const smaller = await firstThat(setup, fewerWithin(timersOf(setup).pollMs), survives);
  if (smaller) return { title: "Fewer records a poll", changes: smaller };
  if (!supports(setup, "max.poll.interval.ms")) {
    const passes = async (changed: Setup) => (await survives(changed)) && recoversInTime(play, changed);
    const changes = await firstThat(setup, longerSessions(setup, targetMs), passes);
    return changes && { title: "A session that outlasts a slow message", changes };
  }
  const longer = longerPollIntervals(setup, targetMs).flatMap((wait) =>
    [{}, ...fewerWithin(wait["max.poll.interval.ms"] ?? 0)].map((size) => ({ ...wait, ...size })),
  );
  const changes = await firstThat(setup, longer, survives);
  return changes && { title: "More time between polls", changes };
};

const recoverSooner: Lever = async (play, setup) => {
  if (!isClassic(setup) || (await recoversInTime(play, setup))) return null;
  const belowMs = Math.min(timersOf(setup).sessionMs + 1, setup.goals.maxRecoveryMs ?? 0);
  const shorter = SESSIONS_MS.filter((ms) => ms < belowMs).reverse();
  const candidates = shorter.flatMap((ms) => orQuicker(setup, session(setup, ms)));
  const changes = await firstThat(setup, candidates, (changed) => recoversInTime(play, changed));
  return changes && { title: "Notice a lost replica sooner", changes };
};

const outlastPause: Lever = async (play, setup) => {
  const { pauseMs } = setup.goals;
  if (!(await pauseEvicts(play, setup, pauseMs))) return null;
  // A pause runs down the poll timer too.
  const polls = [{}, ...(timersOf(setup).pollMs < HEADROOM * pauseMs ? longerPollIntervals(setup, pauseMs) : [])];
  const candidates = longerSessions(setup, pauseMs).flatMap((changes) =>
    polls.slice(0, 3).flatMap((poll) => orQuicker(setup, { ...poll, ...changes })),
  );
  const passes = async (changed: Setup) =>
    !(await pauseEvicts(play, changed, pauseMs * MARGIN)) && recoversInTime(play, changed);
  const changes = await firstThat(setup, candidates, passes);
  return changes && { title: "Outlast a GC pause", changes };
};

const cooperate: Lever = async (play, setup) => {
  const isEager = isEagerStrategy(configOf(setup)["partition.assignment.strategy"]);
  if (!isClassic(setup) || !isEager) return null;
  const costOf = async (each: Setup) => {
    const drills = ["deploy", "crash", "scale-out"] as const;
    const runs = await Promise.all(drills.map((name) => playDrill(play, each, name)));
    const revoked = sum(runs.map((run) => run.partitionsRevoked ?? 0));
    return { revoked, paused: sum(runs.map((run) => run.pausedPartitionSeconds)) };
  };
  const passes = async (changed: Setup): Promise<boolean> => {
    const [before, after] = await Promise.all([costOf(setup), costOf(changed)]);
    const helps = after.paused < 0.8 * before.paused || after.revoked < 0.5 * before.revoked;
    return helps && ((await recoversInTime(play, changed)) || !(await recoversInTime(play, setup)));
  };
  const changes = await firstThat(setup, [{ "partition.assignment.strategy": ["cooperative-sticky"] }], passes);
  const caveat = "A rebalance listener then hears only of the partitions that move.";
  return changes && { title: "Cooperative rebalancing", changes, caveat };
};

const dropStatic: Lever = async (play, setup, names) => {
  if (names === "stable" || !isStatic(setup)) return null;
  const pausedIn = async (each: Setup) => (await playDrill(play, each, "deploy")).pausedPartitionSeconds;
  const helps = async (changed: Setup) => (await pausedIn(changed)) < (await pausedIn(setup));
  const changes = await firstThat(setup, [{ "group.instance.id": null }], helps);
  return changes && { title: "No static membership, since a fresh name never returns", changes };
};

const surviveRestart: Lever = async (play, setup, names) => {
  const { restartMs } = setup.goals;
  if (names === "fresh" || !supports(setup, "group.instance.id")) return null;
  if (!(await restartRebalances(play, setup, restartMs))) return null;
  const identity = isStatic(setup) ? {} : { "group.instance.id": "$member" };
  const candidates = longerSessions(setup, restartMs).map((changes) => ({ ...changes, ...identity }));
  const passes = async (changed: Setup) =>
    !(await restartRebalances(play, changed, restartMs * MARGIN)) && recoversInTime(play, changed);
  const changes = await firstThat(setup, candidates, passes);
  if (changes && isStatic(setup)) return { title: "A session that outlasts a restart", changes };
  const naming =
    "HOSTNAME stands for the replica's name, which your application or deploy tool must fill in: consumers that share an id fence each other.";
  const caveat = isClassic(setup) ? naming : `${naming} ${UNRELEASED}`;
  return changes && { title: "Static membership", changes, caveat };
};

export function consumerProtocol(setup: Setup): Proposal | null {
  if (!isClassic(setup) || !supports(setup, "group.protocol")) return null;
  const refused = CLASSIC_ONLY_SETTINGS.filter((key) => key in setup.settings).map((key) => [key, null]);
  const needs = "It needs Kafka 4.0 brokers and a client that has it. The broker then sets the session timeout.";
  return {
    title: "KIP-848",
    changes: { "group.protocol": "consumer", ...Object.fromEntries(refused) },
    caveat: isStatic(setup) ? `${needs} ${UNRELEASED}` : needs,
  };
}

/** Each is tried on top of those before it. */
export const LEVERS: Lever[] = [
  dropStatic,
  largerPolls,
  outlastSlowdown,
  recoverSooner,
  outlastPause,
  cooperate,
  surviveRestart,
];
