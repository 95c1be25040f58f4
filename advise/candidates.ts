// The remedies that the search tries, with the values that suit this group. Runs decide which of them are proposed.
import { POLL_SIZES, roundDown, roundUp, SESSIONS_MS } from "../analysis/remedies/ladders.ts";
import {
  assignor,
  cooperativeSticky,
  dynamicMembership,
  serverAssignor,
  staticMembership,
} from "../analysis/remedies/membership.ts";
import { type Consumer, inTurn, type Remedy, supports } from "../analysis/remedies/remedy.ts";
import {
  pollIntervalCovering,
  quickerHeartbeats,
  rebalanceTimeoutCovering,
  recordsPerPoll,
  sessionCovering,
  sessionOf,
} from "../analysis/remedies/timers.ts";
import { meanRecordMs } from "../model/scenario.ts";
import type { GoalName } from "./goals.ts";
import { consumerOf, isStatic, type Setup, timersOf } from "./setup.ts";

/** A new timeout is set this many times as long as what it must outlast, so that it is not the next thing to break. */
const HEADROOM = 2;
/** Smaller polls are tried down to this much work in each. Below it a rebalance waits for heartbeats, not for polls. */
const SHORT_BATCH_MS = 2_000;

type Candidates = (Remedy | null)[];

function smallerPolls(consumer: Consumer, fits: (size: number) => boolean): Candidates {
  const sizes = POLL_SIZES.filter((size) => size < consumer.settings["max.poll.records"] && fits(size));
  return sizes.toReversed().map((size) => recordsPerPoll(consumer, size));
}

/** Ways to survive a poll whose records take `recordMs` each and `extraMs` more, the least disruptive first. */
function outlastPoll(setup: Setup, recordMs: number, extraMs: number): Candidates {
  const consumer = consumerOf(setup);
  const { pollMs, batch } = timersOf(setup);
  const probeMs = setup.liveness?.needs === "polling" ? setup.liveness.withinMs : Infinity;
  const busyMs = (size: number): number => HEADROOM * (size * recordMs + extraMs);
  if (!supports(consumer, "max.poll.interval.ms")) return [sessionCovering(consumer, busyMs(1))];
  const longerInterval = (size: number): Remedy | null =>
    inTurn(
      consumer,
      (now) => pollIntervalCovering(now, busyMs(size)),
      (now) => recordsPerPoll(now, size),
    );
  const sizes = [...POLL_SIZES.filter((size) => size >= 10 && size < batch), batch];
  return [...smallerPolls(consumer, (size) => busyMs(size) <= Math.min(pollMs, probeMs)), ...sizes.map(longerInterval)];
}

function shorterSessions(setup: Setup, belowMs: number): Candidates {
  const consumer = consumerOf(setup);
  return SESSIONS_MS.filter((ms) => ms < Math.min(belowMs, timersOf(setup).sessionMs))
    .toReversed()
    .flatMap((ms) => [sessionOf(consumer, ms), inTurn(consumer, (now) => sessionOf(now, ms), quickerHeartbeats)]);
}

function balancedAssignor(consumer: Consumer): Remedy | null {
  const isRange = consumer.settings["partition.assignment.strategy"][0] === "range";
  return serverAssignor(consumer, "uniform") ?? (isRange ? assignor(consumer, "roundrobin") : null);
}

/** Static membership, with a session that outlasts a restart. */
function keepIdentity(setup: Setup): Remedy | null {
  const consumer = consumerOf(setup);
  if (setup.names === "fresh" || !supports(consumer, "group.instance.id")) return null;
  return inTurn(consumer, staticMembership, (now) => sessionCovering(now, setup.startupMs));
}

/** For each goal, the remedies that may reach it in the order of preference, and the margins to try them with. */
export const FOR_GOALS: Record<GoalName, { margins: number[]; remedies(setup: Setup): Candidates }> = {
  capacity: {
    margins: [1.2, 1],
    remedies(setup) {
      const consumer = consumerOf(setup);
      // Small polls cost capacity when each ends in a commit or a sleep.
      const larger = POLL_SIZES.filter((size) => size > timersOf(setup).batch);
      return [...larger.map((size) => recordsPerPoll(consumer, size)), balancedAssignor(consumer)];
    },
  },
  "max-recovery": {
    margins: [1.05, 1],
    remedies: (setup) => [
      quickerHeartbeats(consumerOf(setup)),
      ...shorterSessions(setup, setup.goals.maxRecoveryMs ?? 0),
    ],
  },
  "slow-record": {
    margins: [1.5],
    remedies: (setup) => outlastPoll(setup, setup.goals.slowRecordMs, 0),
  },
  "no-eviction": {
    margins: [1.5],
    remedies(setup) {
      const { p99Ms, maxMs } = setup.record;
      const longestMs = maxMs ?? 10 * p99Ms;
      const rejoin = rebalanceTimeoutCovering(consumerOf(setup), HEADROOM * timersOf(setup).sessionMs);
      return [...outlastPoll(setup, meanRecordMs(setup.record), longestMs), rejoin];
    },
  },
  pause: {
    margins: [1.05],
    remedies(setup) {
      const consumer = consumerOf(setup);
      const { pauseMs } = setup.goals;
      const { sessionMs, batch } = timersOf(setup);
      // A pause runs down the poll timer too.
      const poll = (changed: Consumer) =>
        pollIntervalCovering(changed, HEADROOM * (pauseMs + batch * meanRecordMs(setup.record)));
      const longer = SESSIONS_MS.filter((ms) => ms > Math.max(sessionMs, pauseMs)).slice(0, 4);
      return [
        inTurn(consumer, (now) => sessionCovering(now, HEADROOM * pauseMs), poll),
        // These leave less to spare, and so can still meet a goal on recovery or delay.
        ...[sessionMs, ...longer].map((ms) => inTurn(consumer, (now) => sessionOf(now, ms), quickerHeartbeats, poll)),
      ];
    },
  },
  "max-delay": {
    margins: [1.1, 1],
    remedies: (setup) => [
      ...FOR_DELAY.map((remedy) => remedy(setup)),
      ...shorterSessions(setup, setup.goals.maxDelayMs ?? 0),
    ],
  },
};

/** The changes that are proposed if they lower the week's delay. Each is tried on top of those accepted before it. */
export const FOR_DELAY: ((setup: Setup) => Remedy | null)[] = [
  (setup) => (isStatic(setup) ? dynamicMembership(consumerOf(setup)) : null),
  (setup) => {
    const size = roundDown(POLL_SIZES, Math.max(10, SHORT_BATCH_MS / meanRecordMs(setup.record)));
    return size !== null && size < timersOf(setup).batch ? recordsPerPoll(consumerOf(setup), size) : null;
  },
  (setup) => cooperativeSticky(consumerOf(setup)),
  // On one topic every assignor gives shares of the same size.
  (setup) => (Object.keys(setup.topics).length > 1 ? balancedAssignor(consumerOf(setup)) : null),
  (setup) => quickerHeartbeats(consumerOf(setup)),
  keepIdentity,
  (setup) => {
    const consumer = consumerOf(setup);
    const { sessionMs, heartbeatMs } = timersOf(setup);
    const { pauseMs, slowRecordMs } = setup.goals;
    // A client without a poll timer sends no heartbeat during a record either.
    const recordMs = supports(consumer, "max.poll.interval.ms") ? 0 : Math.max(slowRecordMs, setup.record.maxMs ?? 0);
    const gapMs = Math.max(HEADROOM * Math.max(pauseMs, recordMs), isStatic(setup) ? setup.startupMs : 0);
    const shortestMs = roundUp(SESSIONS_MS, gapMs + 2 * heartbeatMs) ?? Infinity;
    return shortestMs < sessionMs ? sessionOf(consumer, shortestMs) : null;
  },
];
