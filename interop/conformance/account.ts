// What a scenario's two runs are compared by. Both are counted from the first step: a group's forming races.
import { ofType } from "../../analysis/observations/processes.ts";
import type { ObservedRun } from "../../analysis/observations/run.ts";
import type { Scenario } from "../../model/scenario.ts";
import { countPartitions } from "../../protocol/partitions.ts";
import { loggedAtMs } from "../kafka/jvm.ts";
import { FORMED_MS } from "./cases.ts";
import type { JavaRun } from "./java-run.ts";

interface MemberAccount {
  /** Such as `revoked 4`. Which partitions they are follows from random member ids. */
  callbacks: string[];
  /** Each kind of refusal that the coordinator sent it, such as `Heartbeat UNKNOWN_MEMBER_ID`. */
  errors: string[];
  commitsFailed: boolean;
  exits: string[];
}

export interface Account {
  rebalances: number;
  members: Record<string, MemberAccount>;
  /** The longest outage that began after each step or healing; 0 for none, Infinity if it never ended. */
  recoveryMs: number[];
}

interface Facts {
  rebalancesAtMs: number[];
  callbacks: { atMs: number; member: string; type: string; count: number }[];
  errors: { atMs: number; member: string; api: string; error: string }[];
  failedCommits: { atMs: number; member: string }[];
}

const KAFKA_REBALANCE = /Stabilized group|is now empty|Computed a new target assignment/;

function momentsOf({ timeline }: Scenario): number[] {
  const moments = timeline
    .filter(({ atMs }) => atMs >= FORMED_MS)
    .flatMap((step) => [step.atMs, step.atMs + (("forMs" in step && step.forMs) || 0)]);
  return [...new Set(moments)].sort((a, b) => a - b);
}

function account({ start, events, groups }: ObservedRun, facts: Facts): Account {
  const moments = momentsOf(start.scenario);
  const [fromMs = 0] = moments;
  const counts = ({ atMs }: { atMs: number }): boolean => atMs >= fromMs && atMs <= start.scenario.durationMs;
  const members = ofType(events, "process-started").map(({ member }): [string, MemberAccount] => {
    const own = <T extends { atMs: number; member: string }>(list: T[]): T[] =>
      list.filter((each) => each.member === member && counts(each));
    return [
      member,
      {
        callbacks: own(facts.callbacks).map(({ type, count }) => `${type} ${count}`),
        errors: [...new Set(own(facts.errors).map(({ api, error }) => `${api} ${error}`))].sort(),
        commitsFailed: own(facts.failedCommits).length > 0,
        exits: own(ofType(events, "process-exited")).map(({ reason }) => reason),
      },
    ];
  });
  const outages = groups.flatMap(({ ownership }) => ownership.outages).filter(({ from }) => from !== null);
  const recoveryMs = moments.map((atMs, index) => {
    const begun = outages.filter(({ startMs }) => startMs >= atMs && startMs < (moments[index + 1] ?? Infinity));
    return Math.round(Math.max(0, ...begun.map(({ startMs, endMs }) => endMs - startMs)));
  });
  const rebalances = facts.rebalancesAtMs.filter((atMs) => counts({ atMs })).length;
  return { rebalances, members: Object.fromEntries(members), recoveryMs };
}

/** Goes by the log alone. */
export function labAccount(observed: ObservedRun): Account {
  const { events } = observed;
  return account(observed, {
    rebalancesAtMs: ofType(events, "generation-reached").map(({ atMs }) => atMs),
    callbacks: events.flatMap((event) =>
      event.type === "assigned" || event.type === "revoked" || event.type === "lost"
        ? { ...event, count: countPartitions(event.partitions) }
        : [],
    ),
    errors: ofType(events, "exchange").filter(({ error }) => error !== "NONE"),
    failedCommits: ofType(events, "commit-failed"),
  });
}

/** `OFFSET_COMMIT` becomes `OffsetCommit`. */
function pascalCase(name: string): string {
  return name.toLowerCase().replace(/(?:^|_)(.)/g, (_, first: string) => first.toUpperCase());
}

/** Only the exits and the recoveries come from the run's log. The rest is what the broker and the clients printed. */
export function kafkaAccount(observed: ObservedRun, { started, originMs }: JavaRun, brokerLog: string[]): Account {
  return account(observed, {
    callbacks: started.flatMap(({ name: member, consumer }) =>
      consumer.events().flatMap((event) => {
        const count = "partitions" in event ? Object.values(event.partitions).flat().length : null;
        return count === null ? [] : { atMs: event.atMs - originMs, member, type: event.type, count };
      }),
    ),
    rebalancesAtMs: brokerLog.filter((line) => KAFKA_REBALANCE.test(line)).map((line) => loggedAtMs(line) - originMs),
    errors: started.flatMap(({ name: member, consumer }) =>
      consumer
        .errorReplies()
        .map(({ atMs, api, error }) => ({ atMs: atMs - originMs, member, api: pascalCase(api), error })),
    ),
    failedCommits: started.flatMap(({ name: member, consumer }) =>
      consumer.events().flatMap(({ type, atMs }) => (type === "commit-error" ? { atMs: atMs - originMs, member } : [])),
    ),
  });
}
