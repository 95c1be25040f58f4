import { duration, partitionList, plural, some } from "../analysis/wording.ts";
import type { EventOf, LabEvent } from "../model/events.ts";
import type { Cause } from "../model/metrics.ts";
import type { Scenario } from "../model/scenario.ts";
import { groupByTopic, sortPartitions } from "../protocol/partitions.ts";
import { describeStep } from "./steps.ts";
import type { Style } from "./text.ts";

interface Line {
  atMs: number;
  /** Raw: it holds users' names. */
  text: string;
  style: Style | null;
}

/** Above this many members, only what concerns the whole group is told. */
const CHATTY_MEMBERS = 8;

/** In a larger group, so many lines of one kind are told between two calm moments. */
const LINES_OF_A_KIND = 3;

/** Clients that are refused and never come back must not add up. */
const REMEMBERED_MEMBERS = 10_000;

const TRIGGERS: Record<Cause, string> = {
  "member-joined": "joined",
  "member-left": "left",
  "session-timeout": "was evicted",
  "max-poll": "was evicted",
  "rebalance-timeout": "was evicted",
  "cooperative-follow-up": "gave up the partitions that move",
  "subscription-changed": "changed its subscription",
  "partitions-added": "noticed new partitions",
  "member-rejoined": "joined again",
  "coordinator-restarted": "joined again",
};

/** Tells a run as it happens, a line for each event that matters. */
export class Narrator {
  #scenario: Scenario | null = null;
  readonly #faults = new Map<number, EventOf<"fault-started">>();
  readonly #pollExpired = new Set<string>();
  readonly #generations = new Map<string, EventOf<"generation-reached">>();
  readonly #triggeredMs = new Map<string, number>();
  readonly #members = new Set<string>();
  /** What each member was refused since it last got partitions. A healed link lets dozens of requests through. */
  readonly #refusals = new Map<string, Set<string>>();
  readonly #told = new Map<LabEvent["type"], number>();
  readonly #protocols = new Map<string, EventOf<"group-state">>();
  #lastText = "";

  /** Null for an event that is not worth a line, or would repeat the last. */
  tell(event: LabEvent): Line | null {
    const told = this.#describe(event);
    if (!told || told[0] === this.#lastText) return null;
    this.#lastText = told[0];
    if (event.type === "step-fired" || event.type === "group-state") this.#told.clear();
    const count = (this.#told.get(event.type) ?? 0) + 1;
    this.#told.set(event.type, count);
    if (!this.#chatty && count > LINES_OF_A_KIND) {
      return count === LINES_OF_A_KIND + 1 ? { atMs: event.atMs, text: "  and more like this", style: "dim" } : null;
    }
    const several = (this.#generations.size > 1 || this.#triggeredMs.size > 1) && "group" in event;
    return { atMs: event.atMs, text: several ? `[${event.group}] ${told[0]}` : told[0], style: told[1] };
  }

  get #chatty(): boolean {
    return this.#members.size <= CHATTY_MEMBERS;
  }

  #describe(event: LabEvent): [text: string, style: Style | null] | null {
    switch (event.type) {
      case "run-started":
        this.#scenario = event.scenario;
        return null;
      case "process-started":
        this.#members.add(event.member);
        return null;
      case "granted":
        for (const { member } of event.grants) this.#refusals.delete(member);
        return null;
      case "fetch-started":
        return this.#chatty
          ? [`  ${event.member} reads ${partitionList(sortPartitions(groupByTopic(event.positions)))}`, "dim"]
          : null;
      case "topic-created":
        return [`Topic ${event.topic} is created with ${plural(event.partitions, "partition")}`, null];
      case "step-fired": {
        const step = this.#scenario?.timeline[event.step];
        return step ? [describeStep(step, some(event.targets) || "nobody"), "yellow"] : null;
      }
      case "fault-started":
        this.#faults.set(event.id, event);
        return null;
      case "fault-ended": {
        const fault = this.#faults.get(event.id)?.fault.do;
        this.#faults.delete(event.id);
        return [`The ${fault} ${this.#chatty ? `on ${event.member} ` : ""}ends`, "yellow"];
      }
      case "coordinator-started":
        return event.incarnation > 0 ? ["The coordinator is back, with what it had stored", "cyan"] : null;
      case "poll-expired":
        this.#pollExpired.add(event.member);
        return [
          `${event.member} has not polled for ${duration(event.atMs - event.lastPollMs)}: max.poll.interval.ms is over`,
          "red",
        ];
      case "member-added":
        this.#members.add(event.member);
        this.#pollExpired.delete(event.member);
        return null;
      case "member-removed":
        // Nothing is kept of the clients that pass through a standing lab.
        if (this.#scenario?.standing) this.#members.delete(event.member);
        return this.#removal(event);
      case "rebalance-triggered":
        if (!this.#triggeredMs.has(event.group)) this.#triggeredMs.set(event.group, event.atMs);
        if (event.cause === "partitions-added" && event.member === null)
          return ["Rebalance: a topic has grown", "cyan"];
        return [`Rebalance: ${event.member ?? "a member"} ${TRIGGERS[event.cause]}`, "cyan"];
      case "generation-reached":
        this.#generations.set(event.group, event);
        return event.absent.length > 0 ? [`The join barrier closes without ${some(event.absent)}`, "cyan"] : null;
      case "group-state":
        return this.#migration(event) ?? (event.state === "Stable" ? this.#stable(event) : null);
      case "exchange": {
        if (event.reason) return this.#chatty ? [`  ${event.member} gives its reason: ${event.reason}`, "dim"] : null;
        if (["NONE", "REBALANCE_IN_PROGRESS", "MEMBER_ID_REQUIRED"].includes(event.error)) return null;
        const refusals = this.#refusals.get(event.member) ?? new Set<string>();
        const refusal = `${event.api} ${event.error}`;
        if (refusals.has(refusal)) return null;
        this.#refusals.set(event.member, refusals.add(refusal));
        if (this.#refusals.size > REMEMBERED_MEMBERS)
          this.#refusals.delete(this.#refusals.keys().next().value as string);
        const generation = event.generation === null ? "" : ` of ${this.#counter(event.group)} ${event.generation}`;
        return [`${event.member} is refused: ${event.error} for its ${event.api}${generation}`, "red"];
      }
      case "lost":
        return this.#chatty
          ? [`${event.member} learns that it has lost ${partitionList(event.partitions)}`, null]
          : null;
      case "assigned":
        return this.#chatty && event.partitions.length > 0
          ? [`  ${event.member} takes ${partitionList(event.partitions)}`, "dim"]
          : null;
      case "fatal":
        return [`${event.member} fails with ${event.error}`, "red"];
      default:
        return null;
    }
  }

  #removal({
    member,
    reason,
    atMs,
    lastContactMs,
    lastContact,
  }: EventOf<"member-removed">): [string, Style | null] | null {
    if (reason === "replaced") return [`A new process takes the place of static member ${member}`, null];
    if (this.#pollExpired.has(member)) return [`${member} is evicted: max.poll`, "red"];
    if (reason === "session-timeout") {
      return [
        `${member} is evicted: session timeout, ${duration(atMs - lastContactMs)} after its last ${lastContact}`,
        "red",
      ];
    }
    return reason === "left" ? null : [`${member} is evicted: ${reason.replace("-", " ")}`, "red"];
  }

  #counter(group: string): string {
    return this.#protocols.get(group)?.protocol === "consumer" ? "epoch" : "generation";
  }

  #migration(event: EventOf<"group-state">): [string, Style] | null {
    const before = this.#protocols.get(event.group);
    this.#protocols.set(event.group, event);
    if (!before || before.protocol === event.protocol || before.state === "Empty") return null;
    return event.protocol === "consumer"
      ? ["The group is upgraded to KIP-848: from now on the coordinator assigns, for classic members too", "cyan"]
      : ["The last KIP-848 member is gone: the group is classic again", "cyan"];
  }

  #stable({ group, atMs }: EventOf<"group-state">): [string, Style] | null {
    const reached = this.#generations.get(group);
    const sinceMs = this.#triggeredMs.get(group);
    this.#triggeredMs.delete(group);
    if (!reached || sinceMs === undefined) return null;
    return [
      `Stable after ${duration(atMs - sinceMs)}: ${this.#counter(group)} ${reached.generation}, ${plural(reached.members, "member")}, ${reached.assignor}`,
      "green",
    ];
  }
}
