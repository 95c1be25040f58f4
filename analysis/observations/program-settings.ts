// The settings that users' programs really joined with, and how they compare with those that the scenario sets.
import type { EventOf, LabEvent } from "../../model/events.ts";
import type { Scenario } from "../../model/scenario.ts";
import { isEagerStrategy } from "../../protocol/rebalance-protocol.ts";
import { ASSIGNOR_NAMES, type AssignorName, type ConsumerSettings } from "../../protocol/settings.ts";

type Setting = keyof ConsumerSettings;
type Join = EventOf<"client-settings">;

/** A setting that the scenario sets, and for which a program used something else. */
export interface IgnoredSetting {
  setting: Setting;
  expected: string;
  observed: string;
  members: string[];
}

/** One pool's program, as its latest request to join shows it. */
export interface ObservedSettings extends Pick<Join, "protocol" | "assignors" | "instanceId" | "rebalanceTimeoutMs"> {
  /** Under KIP-848 this is the broker's, and null if the program was never admitted. */
  sessionTimeoutMs: number | null;
  /** These two cover all of the pool's processes. */
  ignored: IgnoredSetting[];
  /** The settings that the scenario sets, and that the lab cannot see in the program's requests. */
  unverified: Setting[];
}

/** Kafka's name for an assignor that a client spells in its own way, such as KafkaJS's `RoundRobinAssigner`. */
export function standardAssignor(spelling: string): AssignorName | undefined {
  const bare = (name: string): string => name.toLowerCase().replace(/^.*\.|[^a-z]|assign[eo]r$/g, "");
  return ASSIGNOR_NAMES.find((name) => bare(name) === bare(spelling));
}

/** True if the program used the setting, what it used instead if it did not, and null if the request does not tell. */
type Check = (join: Join, settings: ConsumerSettings) => true | string | null;

const CHECKS: Partial<Record<Setting, Check>> = {
  "group.id": () => true,
  "group.protocol": ({ protocol }, settings) => protocol === settings["group.protocol"] || protocol,
  // Only the first choice and the kind of rebalance count, because not every client can list several assignors.
  "partition.assignment.strategy": ({ protocol, assignors }, { "partition.assignment.strategy": expected }) => {
    if (protocol === "consumer") return "the broker's assignor, under group.protocol=consumer";
    const sameChoice = standardAssignor(assignors[0] ?? "") === expected[0];
    return (sameChoice && isEagerStrategy(assignors) === isEagerStrategy(expected)) || assignors.join(",");
  },
  "group.remote.assignor": ({ protocol, assignors }, settings) =>
    (protocol === "consumer" && assignors[0] === settings["group.remote.assignor"]) || assignors.join(",") || "none",
  "session.timeout.ms": ({ sessionTimeoutMs }, settings) =>
    sessionTimeoutMs === settings["session.timeout.ms"] ||
    String(sessionTimeoutMs ?? "the broker's timeout, under group.protocol=consumer"),
  // Frameworks add a suffix to the id for each consumer, so only the kind of membership counts.
  "group.instance.id": ({ instanceId }) => instanceId !== null || "none (dynamic membership)",
  // Not every client sends these as its rebalance timeout, so another value there proves nothing.
  "max.poll.interval.ms": (join, settings) => join.rebalanceTimeoutMs === settings["max.poll.interval.ms"] || null,
  "rebalance.timeout.ms": (join, settings) => join.rebalanceTimeoutMs === settings["rebalance.timeout.ms"] || null,
  "client.id": ({ clientId }, settings) => clientId.startsWith(settings["client.id"] ?? "") || null,
};

function compare(join: Join, settings: ConsumerSettings, given: Setting[], pool: ObservedSettings): void {
  for (const setting of given) {
    const observed = CHECKS[setting]?.(join, settings) ?? null;
    if (observed === null && !pool.unverified.includes(setting)) pool.unverified.push(setting);
    if (typeof observed !== "string") continue;
    const expected = setting === "group.instance.id" ? "an id (static membership)" : String(settings[setting]);
    const same = pool.ignored.find(
      (each) => each.setting === setting && each.expected === expected && each.observed === observed,
    );
    if (!same) pool.ignored.push({ setting, expected, observed, members: [join.member] });
    else if (!same.members.includes(join.member)) same.members.push(join.member);
  }
}

/** Takes the log as it was written, since the inferred events already hold the observed values. */
export function observePrograms(log: LabEvent[], { pools }: Scenario): Map<string, ObservedSettings> {
  const observed = new Map<string, ObservedSettings>();
  const starts = new Map<string, EventOf<"process-started">>();
  for (const event of log) {
    if (event.type === "process-started" && event.given) starts.set(event.member, event);
    if (event.type !== "client-settings" && event.type !== "member-added") continue;
    const start = starts.get(event.member);
    // A program may also join groups of its own, with other settings.
    if (start?.group !== event.group) continue;
    const earlier = observed.get(start.pool);
    if (event.type === "member-added") {
      if (earlier) earlier.sessionTimeoutMs ??= event.sessionTimeoutMs;
      continue;
    }
    const { protocol, assignors, instanceId, sessionTimeoutMs, rebalanceTimeoutMs } = event;
    const { ignored = [], unverified = [] } = earlier ?? {};
    const latest = { protocol, assignors, instanceId, sessionTimeoutMs, rebalanceTimeoutMs, ignored, unverified };
    const settings = { ...pools.find(({ name }) => name === start.pool)?.config, ...start.settings };
    compare(event, settings as ConsumerSettings, start.given ?? [], latest);
    observed.set(start.pool, latest);
  }
  return observed;
}
