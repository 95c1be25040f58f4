// The removals of members as the broker itself logs them. The gateway's inferred ones are checked against these.
import type { RemovalReason } from "../../model/events.ts";
import { type Kafka, linesAbout } from "./broker.ts";
import { loggedAtMs } from "./jvm.ts";

/** The group in each pattern holds one member id or, where Kafka removes several at once, a list of them. */
const PATTERNS: [RemovalReason, RegExp][] = [
  ["session-timeout", /Member (\S+) in group \S+ has failed, removing it/],
  ["session-timeout", /Member (\S+) fenced from the group because the member session expired/],
  ["rebalance-timeout", /removed dynamic members who haven't joined: \w*[[(](.+)[\])]/],
  ["rebalance-timeout", /Member (\S+) fenced from the group because it failed to transition/],
  ["left", /Member (?:\w+\(memberId=)?([^\s,]+).* has left group/],
  ["left", /Member (\S+) left the consumer group/],
  ["replaced", /Replacing previously mapped member (\S+) with/],
];

export interface LoggedRemoval {
  memberId: string;
  reason: RemovalReason;
  /** On the clock of `Date.now()`. */
  atMs: number;
}

export function loggedRemovals(kafka: Kafka, groupId: string): LoggedRemoval[] {
  return linesAbout(kafka, groupId).flatMap((line) =>
    PATTERNS.flatMap(([reason, pattern]) =>
      (pattern.exec(line)?.[1]?.split(", ") ?? []).map((memberId) => ({ memberId, reason, atMs: loggedAtMs(line) })),
    ),
  );
}
