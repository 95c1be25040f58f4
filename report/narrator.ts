import type { CurrentGroup } from "../analysis/observations/current-group.ts";
import { CurrentRun } from "../analysis/observations/current-run.ts";
import { duration, partitionList, plural, some } from "../analysis/wording.ts";
import type { EventOf, LabEvent } from "../model/events.ts";
import type { Cause } from "../model/metrics.ts";
import type { Step } from "../model/scenario.ts";
import { groupByTopic, sortPartitions } from "../protocol/partitions.ts";
import { describeStep } from "./steps.ts";
import type { Style } from "./text.ts";

interface Line {
  atMs: number;
  /** It is not escaped, and may contain names that users chose. */
  text: string;
  style: Style | null;
}

type Description = [text: string, style: Style | null];

/** In a run with more members than this, what each member takes and loses is left out. */
const SMALL_RUN_MEMBERS = 8;

/** In a larger run, this many events of one type get a line between one step or change of state and the next. */
const LINES_PER_TYPE = 3;

/** Limits the memory that is spent on clients which are refused and never come back. */
const MAX_REFUSED_MEMBERS = 10_000;

const TRIGGERS: Record<Cause, string> = {
  "member-joined": "joined",
  "member-left": "left",
  "session-timeout": "was evicted",
  "max-poll": "was evicted",
  "rebalance-timeout": "was evicted",
  "cooperative-follow-up": "gave up the partitions that move",
  "subscription-changed": "changed its subscription",
  "partitions-added": "noticed new partitions",
  "topic-deleted": "noticed that a topic was deleted",
  "member-rejoined": "joined again",
  "coordinator-restarted": "joined again",
  unknown: "is no longer in the group",
};

/** A step with `repeat` is described this many times. */
const TOLD_FIRINGS = 3;

/** Describes a run as it happens, with a line for each event that matters. */
export class Narrator {
  /** The state after the last event that `tell` was given. */
  readonly run = new CurrentRun();
  /** The faults that are in force, by id. A `fault-ended` event does not name its kind. */
  readonly #faultKinds = new Map<number, string>();
  /** The refusals that each member has had since its last grant. A healed link lets dozens of requests through. */
  readonly #refusals = new Map<string, Set<string>>();
  readonly #lineCounts = new Map<LabEvent["type"], number>();
  /** How often each step with `repeat` has fired. */
  readonly #firings = new Map<number, number>();
  #lastText = "";
  /** The latest added step, if a controller added it. It fires before the next one is added. */
  #controllerStep: Step | undefined;

  /** Null for an event that is not worth a line, or would repeat the last line. */
  tell(event: LabEvent): Line | null {
    // Descriptions refer to the state before the event.
    const description = this.#describe(event);
    this.run.apply(event);
    if (!description || description[0] === this.#lastText) return null;
    const [text, style] = description;
    const { atMs, type } = event;
    this.#lastText = text;
    if (type === "step-fired" || type === "group-state") this.#lineCounts.clear();
    const count = (this.#lineCounts.get(type) ?? 0) + 1;
    this.#lineCounts.set(type, count);
    if (count > LINES_PER_TYPE && !this.#isSmall)
      return count === LINES_PER_TYPE + 1 ? { atMs, text: "  and more like this", style: "dim" } : null;
    return { atMs, text: "group" in event && this.#hasSeveralGroups ? `[${event.group}] ${text}` : text, style };
  }

  get #isSmall(): boolean {
    const names = new Set<string>();
    for (const { members } of this.run.groups.values()) {
      for (const name of members.keys()) if (names.add(name).size > SMALL_RUN_MEMBERS) return false;
    }
    return true;
  }

  get #hasSeveralGroups(): boolean {
    const groups = [...this.run.groups.values()];
    const formed = groups.filter(({ lastReached }) => lastReached);
    return formed.length > 1 || groups.filter(({ unstableSinceMs }) => unstableSinceMs !== null).length > 1;
  }

  #describeFiring(step: Step, { step: index, targets, forMs }: EventOf<"step-fired">): Description | null {
    const count = (this.#firings.get(index) ?? 0) + 1;
    if (step.repeatMs) this.#firings.set(index, count);
    if (count <= TOLD_FIRINGS) return [describeStep(step, some(targets) || "nobody", forMs), "yellow"];
    if (count > TOLD_FIRINGS + 1) return null;
    return [
      `The ${step.do} step fires again every ${duration(step.repeatMs ?? 0)}. Only what it causes is shown from here.`,
      "yellow",
    ];
  }

  #isFirstRefusal(member: string, refusal: string): boolean {
    const refusals = this.#refusals.get(member) ?? new Set<string>();
    if (refusals.has(refusal)) return false;
    this.#refusals.set(member, refusals.add(refusal));
    if (this.#refusals.size > MAX_REFUSED_MEMBERS) this.#refusals.delete(this.#refusals.keys().next().value as string);
    return true;
  }

  #describe(event: LabEvent): Description | null {
    const group = "group" in event ? this.run.groups.get(event.group) : undefined;
    switch (event.type) {
      case "granted":
        for (const { member } of event.grants) this.#refusals.delete(member);
        return null;
      case "fetch-started":
        return this.#isSmall
          ? [`  ${event.member} reads ${partitionList(sortPartitions(groupByTopic(event.positions)))}`, "dim"]
          : null;
      case "topic-created":
        return [`Topic ${event.topic} is created with ${plural(event.partitions, "partition")}`, null];
      case "topic-changed":
        return event.byClient ? [`A client grows topic ${event.topic} to ${event.partitions} partitions`, null] : null;
      case "topic-deleted":
        return [`A client deletes topic ${event.topic}`, null];
      case "group-deleted":
        return [`A client deletes group ${event.group}`, null];
      case "offsets-deleted":
        return [
          `The group's offsets in ${plural(event.offsets.length, "partition")} of ${event.topic} are deleted`,
          null,
        ];
      case "request-refused":
        return event.byLab && this.#isFirstRefusal(event.member, `${event.api} ${event.error}`)
          ? [`${event.member} is refused its ${event.api}: ${event.message}`, "red"]
          : null;
      case "step-added":
        this.#controllerStep = event.step.by && event.step;
        return null;
      case "step-fired": {
        const step = this.run.scenario?.timeline[event.step] ?? this.#controllerStep;
        return step ? this.#describeFiring(step, event) : null;
      }
      case "fault-started":
        // A fault starts before its firing is logged.
        if ((this.#firings.get(event.step) ?? 0) < TOLD_FIRINGS) this.#faultKinds.set(event.id, event.fault.do);
        return null;
      case "fault-ended": {
        const fault = this.#faultKinds.get(event.id);
        this.#faultKinds.delete(event.id);
        if (fault === undefined) return null;
        if (fault === "failover") return ["Another broker has loaded the groups, with what was stored", "cyan"];
        return [`The ${fault} ${this.#isSmall ? `on ${event.member} ` : ""}ends`, "yellow"];
      }
      case "coordinator-started":
        return event.incarnation > 0 ? ["The coordinator is back, with what it had stored", "cyan"] : null;
      case "broker-left":
        return [`Broker ${event.broker} does not answer, or has left the cluster`, "yellow"];
      case "broker-joined":
        return [`Broker ${event.broker} is in the cluster and answers`, "yellow"];
      case "error-injected":
        return this.#isFirstRefusal(event.member, `${event.api} ${event.error}`)
          ? [`${event.member} is refused by a step: ${event.error} for its ${event.api}`, "red"]
          : null;
      case "poll-expired":
        return [
          `${event.member} has not polled for ${duration(event.atMs - event.lastPollMs)}: max.poll.interval.ms is over`,
          "red",
        ];
      case "group-unobserved":
        return [`Group ${event.group} uses the Streams protocol, whose rebalances the lab cannot see`, "cyan"];
      case "member-removed":
        return describeRemoval(event, group);
      case "rebalance-triggered":
        if (event.cause === "partitions-added" && event.member === null)
          return ["Rebalance: a topic has grown", "cyan"];
        if (event.cause === "unknown" && event.member === null) return ["Rebalance: Kafka does not show why", "cyan"];
        if (event.cause === "topic-deleted" && event.member === null) return ["Rebalance: a topic was deleted", "cyan"];
        return [`Rebalance: ${event.consumer ?? event.member ?? "a member"} ${TRIGGERS[event.cause]}`, "cyan"];
      case "generation-reached":
        return event.absent.length > 0
          ? [`The join barrier closes without ${some(event.absentConsumers ?? event.absent)}`, "cyan"]
          : null;
      case "group-state":
        return group ? (describeMigration(event, group) ?? describeStable(event, group)) : null;
      case "exchange": {
        if (event.reason)
          return this.#isSmall
            ? [`  ${event.consumer ?? event.member} gives its reason: ${event.reason}`, "dim"]
            : null;
        if (["NONE", "REBALANCE_IN_PROGRESS", "MEMBER_ID_REQUIRED"].includes(event.error)) return null;
        if (!this.#isFirstRefusal(event.member, `${event.api} ${event.error}`)) return null;
        const generation =
          event.generation === null ? "" : ` of ${generationTerm(group?.protocol)} ${event.generation}`;
        return [
          `${event.consumer ?? event.member} is refused: ${event.error} for its ${event.api}${generation}`,
          "red",
        ];
      }
      case "lost":
        return this.#isSmall
          ? [`${event.member} learns that it has lost ${partitionList(event.partitions)}`, null]
          : null;
      case "assigned":
        return this.#isSmall && event.partitions.length > 0
          ? [`  ${event.member} takes ${partitionList(event.partitions)}`, "dim"]
          : null;
      case "fatal":
        return [`${event.member} fails with ${event.error}`, "red"];
      default:
        return null;
    }
  }
}

function generationTerm(protocol: CurrentGroup["protocol"] | undefined): string {
  return protocol === "consumer" ? "epoch" : "generation";
}

function describeRemoval(event: EventOf<"member-removed">, group: CurrentGroup | undefined): Description | null {
  const { reason, atMs, lastContactMs, lastContact } = event;
  const member = event.consumer ?? event.member;
  if (reason === "replaced") return [`A new process takes the place of static member ${member}`, null];
  if (group?.members.get(event.member)?.pollExpired) return [`${member} is evicted: max.poll`, "red"];
  if (reason === "unknown") return [`Kafka has removed ${member}, and does not show why`, "red"];
  if (reason === "session-timeout") {
    const silence = duration(atMs - lastContactMs);
    return [`${member} is evicted: session timeout, ${silence} after its last ${lastContact}`, "red"];
  }
  return reason === "left" ? null : [`${member} is evicted: ${reason.replace("-", " ")}`, "red"];
}

function describeMigration({ protocol }: EventOf<"group-state">, before: CurrentGroup): Description | null {
  if (before.protocol === protocol || before.state === "Empty") return null;
  return protocol === "consumer"
    ? ["The group is upgraded to KIP-848: from now on the coordinator assigns, for classic members too", "cyan"]
    : ["The last KIP-848 member is gone: the group is classic again", "cyan"];
}

function describeStable({ state, protocol, atMs }: EventOf<"group-state">, before: CurrentGroup): Description | null {
  const { lastReached, unstableSinceMs } = before;
  if (state !== "Stable" || !lastReached || unstableSinceMs === null) return null;
  const { generation, members, assignor } = lastReached;
  return [
    `Stable after ${duration(atMs - unstableSinceMs)}: ${generationTerm(protocol)} ${generation}, ${plural(members, "member")}, ${assignor}`,
    "green",
  ];
}
