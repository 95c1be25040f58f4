// Decides whether a real cluster can play a scenario, and how its settings differ from the scenario's.
import type { Action, Pool, Rollout, Scenario } from "../../model/scenario.ts";
import type { BrokerSettings } from "../../protocol/settings.ts";
import { sum } from "../../util/collections.ts";
import { BadInput } from "../../util/failures.ts";
import type { ClusterFacts } from "./cluster-facts.ts";

/** The runner writes every record, and must have time left for its timers. */
const MAX_RECORDS_PER_SECOND = 20_000;
const MAX_BYTES_PER_SECOND = 20e6;
const MAX_BACKLOG_BYTES = 1e9;

type Protocol = "classic" | "consumer";
type Key = keyof BrokerSettings;

/** The settings that change what a group does. The others only limit what a client or a broker may be given. */
const EFFECTIVE: Record<Protocol, Key[]> = {
  classic: ["group.initial.rebalance.delay.ms", "group.max.size"],
  consumer: [
    "group.consumer.session.timeout.ms",
    "group.consumer.heartbeat.interval.ms",
    "group.consumer.assignment.interval.ms",
    "group.consumer.max.size",
    "group.consumer.assignors",
    "group.consumer.migration.policy",
    "group.consumer.regex.refresh.interval.ms",
  ],
};

type Deployed = Pick<Pool | Rollout, "config" | "given" | "subscribe"> & { pool: Pool };

/** Each pool as it starts, and as each of its rollouts leaves it. */
export function deployedVersions({ pools, timeline }: Scenario): Deployed[] {
  return pools.flatMap((pool) => {
    const rollouts = timeline.flatMap((step) => (step.do === "rollout" && step.pool === pool.name ? [step] : []));
    return [pool, ...rollouts].map(({ config, given, subscribe }) => ({ pool, config, given, subscribe }));
  });
}

/** A user's client uses the protocol that its own code chooses, unless the scenario sets one. */
function protocolsOf(scenario: Scenario, { hasConsumerProtocol }: ClusterFacts): Protocol[] {
  const either: Protocol[] = hasConsumerProtocol ? ["classic", "consumer"] : ["classic"];
  if (scenario.standing) return either;
  const used = deployedVersions(scenario).flatMap(({ pool, config, given }) =>
    pool.client === "app" && !given.includes("group.protocol") ? either : [config["group.protocol"]],
  );
  return [...new Set(used)];
}

function checkFeed({ topics }: Scenario, steps: Action[]): void {
  const peaks = topics.map(({ name, rate, recordBytes }) => {
    const rates = steps.flatMap((step) => (step.do === "rate" && step.topic === name ? [step.to] : []));
    return { rate: Math.max(rate, ...rates), recordBytes };
  });
  const records = sum(peaks.map(({ rate }) => rate));
  const bytes = sum(peaks.map(({ rate, recordBytes }) => rate * recordBytes));
  if (records > MAX_RECORDS_PER_SECOND || bytes > MAX_BYTES_PER_SECOND)
    throw new BadInput(
      `With --kafka every record is really written, at up to ${MAX_RECORDS_PER_SECOND} records and ${MAX_BYTES_PER_SECOND / 1e6} MB a second. This scenario asks for ${Math.round(records)} records and ${Math.round(bytes / 1e6)} MB: lower rate or recordBytes.`,
    );
  const backlogBytes = sum(topics.map(({ backlog, recordBytes }) => backlog * recordBytes));
  if (backlogBytes > MAX_BACKLOG_BYTES)
    throw new BadInput(
      `With --kafka the backlog is really written, up to ${MAX_BACKLOG_BYTES / 1e6} MB. This scenario asks for ${Math.round(backlogBytes / 1e6)} MB: lower backlog or recordBytes.`,
    );
}

function checkStepOnKafka(step: Action): void {
  const targetsCoordinator = "targets" in step && step.targets.some(({ kind }) => kind === "coordinator");
  if (!targetsCoordinator) return;
  throw new BadInput(
    `A ${step.do} step acts on the coordinator, and the lab does not control the brokers of a real cluster. Leave out --kafka, or remove the step.`,
  );
}

/** Refuses what no real cluster can play. */
export function checkPlayableOnKafka(scenario: Scenario, steps: Action[] = scenario.timeline): void {
  if (scenario.coordinator.fencing !== "member-first")
    throw new BadInput(
      `Kafka has no fencing: ${scenario.coordinator.fencing}. Only the lab's coordinator does: leave out --kafka, or add --set fencing=member-first.`,
    );
  for (const step of steps) checkStepOnKafka(step);
  checkFeed(scenario, steps);
}

function checkMembers({ pool, config, given }: Deployed, settings: BrokerSettings, facts: ClusterFacts): void {
  const sessionMs = config["session.timeout.ms"];
  const assignor = config["group.remote.assignor"];
  if (config["group.protocol"] === "consumer") {
    if (!facts.hasConsumerProtocol)
      throw new BadInput(
        `Pool ${pool.name} uses group.protocol=consumer (KIP-848), which this cluster${facts.version ? ` (Kafka ${facts.version})` : ""} does not have. It needs Kafka 4.0 or later, with that protocol switched on.`,
      );
    const assignors: string[] = settings["group.consumer.assignors"];
    // A broker lists an assignor of its operator's by its class, and the lab cannot know the name that clients use.
    if (assignor !== null && !assignors.includes(assignor) && !assignors.some((name) => name.includes(".")))
      throw new BadInput(
        `Pool ${pool.name} asks for the assignor ${assignor}, and the cluster's group.consumer.assignors has only ${assignors.join(", ")}.`,
      );
  } else if (pool.client !== "app" || given.includes("session.timeout.ms")) {
    const [min, max] = [settings["group.min.session.timeout.ms"], settings["group.max.session.timeout.ms"]];
    if (sessionMs >= min && sessionMs <= max) return;
    const limit =
      sessionMs < min
        ? `below the cluster's group.min.session.timeout.ms of ${min}`
        : `above the cluster's group.max.session.timeout.ms of ${max}`;
    throw new BadInput(
      `Pool ${pool.name} has session.timeout.ms ${sessionMs}, which is ${limit}. Change one of the two.`,
    );
  }
}

/** The scenario with the cluster's settings in place of its own. Refuses what this cluster cannot play. */
export function adaptToCluster(scenario: Scenario, facts: ClusterFacts): { scenario: Scenario; notices: string[] } {
  checkPlayableOnKafka(scenario);
  const brokers = [...facts.settings];
  for (const [, settings] of brokers)
    for (const each of deployedVersions(scenario)) checkMembers(each, settings, facts);
  const [[firstId, real]] = brokers as [[number, BrokerSettings]];
  const keys = protocolsOf(scenario, facts).flatMap((protocol) => EFFECTIVE[protocol]);
  for (const key of keys) {
    const other = brokers.find(([, settings]) => String(settings[key]) !== String(real[key]));
    if (other)
      throw new BadInput(
        `The cluster's ${key} is ${real[key]} on broker ${firstId} and ${other[1][key]} on broker ${other[0]}, so the lab cannot tell which applies to a group. Give all brokers the same value.`,
      );
  }
  const differences = keys
    .filter((key) => String(real[key]) !== String(scenario.coordinator[key]))
    .map((key) => `${key} is ${real[key]}, not ${scenario.coordinator[key]}`);
  const notices =
    differences.length === 0 || scenario.standing
      ? []
      : [`The cluster's settings apply, and differ from the scenario's: ${differences.join("; ")}.`];
  return { scenario: { ...scenario, coordinator: real }, notices };
}
