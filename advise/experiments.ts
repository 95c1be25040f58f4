// The scenarios that `advise` plays, as the data of a scenario file. The settings only size their windows.

import { LIMITS } from "../input/limits.ts";
import { BROKER_DEFAULTS } from "../protocol/settings.ts";
import { busiestPair, configOf, isClassic, type Setup, supports, timersOf, withChanges } from "./setup.ts";

export type Experiment = Record<string, unknown>;

export const POOL = "app";
const TARGET = `${POOL}-0`;
/** A deploy is played this far: each further replica costs the same. */
export const DEPLOYED_REPLICAS = 4;
/** No experiment waits longer for a timer. */
export const HORIZON_MS = 12 * 3_600_000;

const SLOWDOWN_MS = 600_000;

export function time(ms: number): string {
  return ms % 1000 === 0 ? `${ms / 1000}s` : `${Number(ms.toFixed(6))}ms`;
}

/** By when the group has formed. */
export function formedByMs(setup: Setup): number {
  return Math.ceil((isClassic(setup) ? 8_000 : 20_000) + 4 * setup.recordMs);
}

/** Time for a rebalance of two rounds, each of which may wait for a member that is catching up. */
export function settleMs(setup: Setup): number {
  const { sessionMs, heartbeatMs } = timersOf(setup);
  const batchMs = Math.min(configOf(setup)["max.poll.records"] * setup.recordMs, sessionMs + setup.goals.restartMs);
  return 1000 * Math.ceil((3 * heartbeatMs + 2 * Math.max(batchMs, setup.recordMs) + 3_000) / 1000);
}

export function experiment(setup: Setup, description: string, durationMs: number, timeline: object[]): Experiment {
  const { client, settings, commit, names, replicas, concurrency, partitions, rate, recordMs } = setup;
  const { sessionMs } = timersOf(setup);
  const [min, max] = ["group.min.session.timeout.ms", "group.max.session.timeout.ms"] as const;
  return {
    description,
    duration: time(Math.ceil(durationMs)),
    topics: { topic: { partitions, rate } },
    coordinator: {
      // The delay only slows the first start, unless the group empties whenever its one replica goes.
      ...(replicas > 1 && { "group.initial.rebalance.delay.ms": 500 }),
      ...(sessionMs < BROKER_DEFAULTS[min] && { [min]: sessionMs }),
      ...(sessionMs > BROKER_DEFAULTS[max] && { [max]: sessionMs }),
    },
    members: {
      [POOL]: {
        count: replicas,
        concurrency,
        names,
        client,
        config: settings,
        app: {
          record: time(recordMs),
          commit,
          ...(setup.commitOnRevoke && { commitOnRevoke: true }),
          ...(setup.idleBetweenPollsMs && { idleBetweenPolls: time(setup.idleBetweenPollsMs) }),
        },
      },
    },
    timeline,
  };
}

/** A commit renews a session too, so the worst phase has none. */
export function withoutCommits(setup: Setup): Setup {
  const settings = { ...setup.settings, "auto.commit.interval.ms": 2 ** 31 - 1 };
  return { ...busiestPair(setup), settings, commit: "auto" };
}

/** Its timer is lifted, so that evictions, which a setting can cure, do not pass for a lack of capacity. */
export function steady(setup: Setup, recordMs: number): Experiment {
  const timer = supports(setup, "max.poll.interval.ms") ? "max.poll.interval.ms" : "session.timeout.ms";
  const pair = busiestPair({ ...withChanges(setup, { [timer]: 2 * HORIZON_MS }), recordMs });
  // Long enough that one producer batch, or one record, is a small part of the whole.
  const windowMs = Math.min(Math.max(150_000, (400_000 * pair.replicas) / pair.rate), HORIZON_MS);
  const warmupMs = formedByMs(pair);
  const about = "Two of the busiest members, at a record time near the end of their capacity.";
  return { ...experiment(pair, about, warmupMs + windowMs, []), warmup: time(warmupMs) };
}

/** The burst comes once the group has formed, so that no rebalance is mixed up with it. */
export function backlog(setup: Setup, recordMs: number): Experiment {
  const pair = { ...busiestPair(setup), rate: 0, recordMs: 0 };
  const { sessionMs, pollMs } = timersOf(pair);
  const atMs = formedByMs(pair);
  const burst = Math.min(4 * pair.partitions * configOf(pair)["max.poll.records"], LIMITS.recordsPerSecond);
  const about = "Two members work through full polls, at a record time near the one at which evictions begin.";
  // The first poll of the burst may not be full.
  return experiment(pair, about, atMs + 2_000 + Math.min(2 * (pollMs + sessionMs), HORIZON_MS), [
    { at: time(atMs), do: "slow", target: POOL, record: time(recordMs) },
    { at: time(atMs), do: "rate", topic: "topic", to: burst },
    { at: time(atMs + 1_000), do: "rate", topic: "topic", to: 0 },
  ]);
}

/** Its eviction tells when the member last made contact before `atMs`. */
export function lastContactProbe(setup: Setup, atMs: number): Experiment {
  const durationMs = atMs + timersOf(setup).sessionMs + 1_000;
  return experiment(setup, "", durationMs, [{ at: time(atMs), do: "kill", target: TARGET }]);
}

export function pauseOf(setup: Setup, atMs: number, forMs: number): Experiment {
  const about = "One of two members is paused just before a heartbeat, with no commit to renew its session.";
  // The stall keeps it outside poll(), as in the middle of a batch, where the poll timer runs too.
  return experiment(withoutCommits(setup), about, atMs + forMs + settleMs(setup), [
    { at: time(atMs - 1), do: "stall", target: TARGET, for: time(forMs + 2) },
    { at: time(atMs), do: "pause", target: TARGET, for: time(forMs) },
  ]);
}

export function restartOf(setup: Setup, atMs: number, downMs: number): Experiment {
  const about = "One of two members is stopped just before a heartbeat, and started again.";
  const step = { at: time(atMs), do: "restart", target: TARGET, down: time(downMs) };
  return experiment(busiestPair(setup), about, atMs + downMs + timersOf(setup).sessionMs + settleMs(setup), [step]);
}

/** A step at any phase of the heartbeat, which the seed picks, and `afterMs` to watch what follows. */
function oneStep(setup: Setup, about: string, step: object, afterMs: number): Experiment {
  const { heartbeatMs } = timersOf(setup);
  const timeline = [{ at: time(formedByMs(setup)), within: time(heartbeatMs), ...step }];
  return experiment(setup, about, formedByMs(setup) + heartbeatMs + afterMs + settleMs(setup), timeline);
}

/** What happens to a group in production. `contactMs` is when a member sends a heartbeat. */
export const DRILLS = {
  deploy(setup: Setup): Experiment {
    const { sessionMs, heartbeatMs } = timersOf(setup);
    const { restartMs } = setup.goals;
    const count = Math.min(setup.replicas, DEPLOYED_REPLICAS);
    const everyMs = restartMs + heartbeatMs + settleMs(setup);
    const timeline = Array.from({ length: count }, (_, index) => ({
      at: time(formedByMs(setup) + index * everyMs),
      within: time(heartbeatMs),
      do: "restart",
      target: `${POOL}-${index}`,
      down: time(restartMs),
    }));
    // A static member that never returns is missed only when its session ends.
    const tailMs = setup.names === "fresh" && setup.settings["group.instance.id"] ? sessionMs : 0;
    const about = "A deploy restarts its first replicas, one at a time.";
    return experiment(setup, about, formedByMs(setup) + count * everyMs + tailMs, timeline);
  },
  crash(setup: Setup): Experiment {
    const { restartMs } = setup.goals;
    const step = { do: "restart", target: TARGET, signal: "kill", down: time(restartMs) };
    return oneStep(setup, "A replica crashes and is replaced.", step, Math.max(restartMs, timersOf(setup).sessionMs));
  },
  loss(setup: Setup, contactMs: number): Experiment {
    const at = time(contactMs + 20);
    const endMs = contactMs + Math.max(timersOf(setup).sessionMs, setup.goals.restartMs) + settleMs(setup);
    // With no other replica to take over, only a successor ends the outage.
    const step =
      setup.replicas > 1 ? { do: "kill" } : { do: "restart", signal: "kill", down: time(setup.goals.restartMs) };
    const about = "A replica is lost for good, just after a heartbeat.";
    return experiment(setup, about, endMs, [{ at, target: TARGET, ...step }]);
  },
  "gc-pause"(setup: Setup, contactMs: number): Experiment {
    const { pauseMs } = setup.goals;
    const step = { at: time(contactMs - 20), do: "pause", target: TARGET, for: time(pauseMs) };
    return experiment(setup, "A GC pause, just before a heartbeat.", contactMs + pauseMs + settleMs(setup), [step]);
  },
  slowdown(setup: Setup): Experiment {
    const step = { do: "slow", target: POOL, record: time(setup.goals.slowRecordMs), for: time(SLOWDOWN_MS) };
    return oneStep(setup, "A dependency is slow for ten minutes.", step, SLOWDOWN_MS + setup.goals.slowRecordMs);
  },
  "scale-out"(setup: Setup): Experiment {
    const step = { do: "scale", target: POOL, to: setup.replicas + Math.ceil(setup.replicas / 4) };
    return oneStep(setup, "The group grows by a quarter.", step, 0);
  },
  hang(setup: Setup): Experiment {
    const { pollMs, sessionMs } = timersOf(setup);
    const about = "The application thread of one of two members hangs.";
    const pair = { ...busiestPair(setup), rate: 0 };
    return oneStep(pair, about, { do: "stall", target: TARGET }, Math.min(pollMs + sessionMs, HORIZON_MS));
  },
};
export type DrillName = keyof typeof DRILLS;
