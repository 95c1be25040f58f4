// Checks a log against Kafka's guarantees. It keeps its own state, and imports nothing from the coordinator or from the
// rest of the analysis, so that a bug there cannot hide itself.
import type { EventOf, Grant, GroupMemberInfo, GroupState, LabEvent, OffsetRange } from "../../model/events.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import { partitionName, subtract } from "../../protocol/partitions.ts";
import type { ConsumerSettings } from "../../protocol/settings.ts";

const INVARIANTS = [
  "generations-rise",
  "single-owner",
  "commits-fenced",
  "no-early-eviction",
  "records-add-up",
] as const;

export type Invariant = (typeof INVARIANTS)[number];

export interface Violation {
  invariant: Invariant;
  group: string;
  atMs: number;
  message: string;
}

/** Times in the log are rounded to a microsecond. */
const ROUNDING_MS = 0.002;

/** Replays one group's events, and checks what the coordinator did. */
class CoordinatorChecker {
  readonly violations: Violation[] = [];
  /** The grant that is in force for each member id. */
  readonly #grants = new Map<string, Grant>();
  /** The latest grant that included each partition. It may no longer be in force. */
  readonly #lastGrantOf = new PartitionTable<Grant>();
  readonly #members = new Map<string, GroupMemberInfo>();
  #state: GroupState = "Empty";
  #protocol: "classic" | "consumer" = "classic";
  #generation = 0;
  /** The last generation that the coordinator must have stored. */
  #storedGeneration = 0;
  /** When the join or sync timer was started, and its shortest possible timeout. */
  #phase = { startMs: 0, timeoutMs: 0 };
  readonly #reloadedSessionMs = new Map<string, number>();
  /** KIP-848: since when each member has had something to give up. */
  readonly #revokingSinceMs = new Map<string, number>();
  /** Classic members of a mixed group: when each last joined, and when it was first asked to do so again. */
  readonly #joinedMs = new Map<string, number>();
  readonly #askedToJoinMs = new Map<string, number>();

  constructor(private readonly group: string) {}

  see(event: LabEvent): void {
    const { atMs } = event;
    switch (event.type) {
      case "group-loaded":
        if (event.generation < this.#storedGeneration) {
          this.#violated(
            "generations-rise",
            atMs,
            `generation ${this.#storedGeneration} was stored, but ${event.generation} was loaded`,
          );
        }
        this.#generation = event.generation;
        this.#load(event);
        break;
      case "group-deleted":
        this.#generation = this.#storedGeneration = 0;
        break;
      case "group-state":
        this.#enter(event);
        break;
      case "generation-reached":
        if (event.generation <= this.#generation) {
          this.#violated("generations-rise", atMs, `generation ${event.generation} followed ${this.#generation}`);
        }
        this.#generation = event.generation;
        break;
      case "member-added":
        this.#members.set(event.memberId, event);
        break;
      case "member-removed":
        this.#checkRemoval(event);
        this.#members.delete(event.memberId);
        this.#grants.delete(event.memberId);
        this.#revokingSinceMs.delete(event.memberId);
        break;
      case "granted":
        this.#checkEpochs(event);
        this.#checkOwners(event);
        break;
      case "exchange":
        this.#noteExchange(event);
        break;
      case "commit-accepted":
        this.#checkCommit(event);
    }
  }

  #violated(invariant: Violation["invariant"], atMs: number, message: string): void {
    this.violations.push({ invariant, group: this.group, atMs, message });
  }

  /** A reload gives a classic member of a mixed group the group's session timeout, until its next contact. */
  #load(event: EventOf<"group-loaded">): void {
    const before = new Map(this.#members);
    this.#members.clear();
    for (const memberId of before.keys()) this.#grants.delete(memberId);
    for (const member of event.members) {
      this.#members.set(member.memberId, before.get(member.memberId) ?? member);
      this.#reloadedSessionMs.set(member.memberId, member.sessionTimeoutMs);
    }
  }

  #enter({ state, protocol, atMs }: EventOf<"group-state">): void {
    // An empty group that changes its protocol is a new group, whose generations start again.
    if (protocol !== this.#protocol && this.#state === "Empty") this.#generation = this.#storedGeneration = 0;
    const wasEmpty = this.#state === "Empty";
    this.#state = state;
    this.#protocol = protocol;
    if (state === "Stable" || state === "Empty") this.#storedGeneration = this.#generation;
    if (state === "PreparingRebalance" || state === "CompletingRebalance") {
      const timeoutMs = [...this.#members.values()].reduce((most, each) => Math.max(most, each.rebalanceTimeoutMs), 0);
      // A group's first barrier closes after the initial delay, even if a failed upgrade has turned members away.
      this.#phase = { startMs: atMs, timeoutMs: wasEmpty ? 0 : timeoutMs };
    }
  }

  #noteExchange({ api, error, memberId, receivedMs }: EventOf<"exchange">): void {
    if (api === "JoinGroup" && error === "NONE") {
      this.#joinedMs.set(memberId, receivedMs);
      this.#askedToJoinMs.delete(memberId);
    } else if (error === "REBALANCE_IN_PROGRESS" && !this.#askedToJoinMs.has(memberId)) {
      this.#askedToJoinMs.set(memberId, receivedMs);
    }
  }

  #checkEpochs({ grants, atMs }: EventOf<"granted">): void {
    for (const { member, memberId, epoch, revoking } of grants) {
      const before = this.#grants.get(memberId)?.epoch ?? 0;
      // 0 and below mean joining or leaving under KIP-848, and are not epochs.
      if (epoch > 0 && epoch < before)
        this.#violated("generations-rise", atMs, `${member} went from epoch ${before} to ${epoch}`);
      // A static leave frees what was pending, but Kafka still counts the member as revoking after a reload.
      if (!revoking?.length && epoch >= 0) this.#revokingSinceMs.delete(memberId);
      else if (revoking?.length && !this.#revokingSinceMs.has(memberId)) this.#revokingSinceMs.set(memberId, atMs);
    }
  }

  #checkOwners({ grants, atMs }: EventOf<"granted">): void {
    for (const { memberId } of grants) this.#grants.delete(memberId);
    for (const grant of grants) {
      this.#grants.set(grant.memberId, grant);
      for (const { topic, partitions } of [...grant.partitions, ...(grant.revoking ?? [])]) {
        for (const partition of partitions) {
          const last = this.#lastGrantOf.get(topic, partition);
          if (last && this.#grants.get(last.memberId) === last) {
            const name = partitionName(topic, partition);
            this.#violated("single-owner", atMs, `${name} was granted to ${grant.member} while ${last.member} held it`);
          }
          this.#lastGrantOf.set(topic, partition, grant);
        }
      }
    }
  }

  #checkRemoval({ member, memberId, reason, atMs, lastContactMs, lastContact }: EventOf<"member-removed">): void {
    const info = this.#members.get(memberId);
    if (!info || !reason.endsWith("timeout")) return;
    let dueMs =
      lastContactMs + ((lastContact === "reload" && this.#reloadedSessionMs.get(memberId)) || info.sessionTimeoutMs);
    if (reason !== "session-timeout") {
      const clocks = reason === "sync-timeout" ? [this.#joinedMs] : [this.#revokingSinceMs, this.#askedToJoinMs];
      const ownDueMs = Math.min(...clocks.map((since) => since.get(memberId) ?? Infinity)) + info.rebalanceTimeoutMs;
      dueMs = this.#protocol === "classic" ? this.#phase.startMs + this.#phase.timeoutMs : ownDueMs;
    }
    if (reason === "rebalance-timeout" && this.#protocol === "classic" && this.#state !== "PreparingRebalance") {
      this.#violated("no-early-eviction", atMs, `${member} was removed for missing a barrier that was not open`);
    } else if (atMs + ROUNDING_MS < dueMs) {
      this.#violated(
        "no-early-eviction",
        atMs,
        `${member} was removed by ${reason} ${(dueMs - atMs).toFixed(3)} ms early`,
      );
    }
  }

  #checkCommit({ member, memberId, generation, partitions, atMs }: EventOf<"commit-accepted">): void {
    if (generation < 0 && this.#members.size === 0) return;
    const grant = this.#grants.get(memberId);
    const held = [...(grant?.partitions ?? []), ...(grant?.revoking ?? [])];
    const holdsAll = held.reduce((left, each) => subtract(left, [each]), partitions).length === 0;
    const current = this.#protocol === "classic" ? this.#generation : (grant?.epoch ?? 0);
    const stale = generation !== current && !(this.#protocol === "consumer" && generation < current && holdsAll);
    const wrong =
      (!this.#members.has(memberId) && "it was not a member") ||
      (stale && `the generation was ${current}`) ||
      (this.#state === "CompletingRebalance" && "the group was completing a rebalance");
    if (wrong)
      this.#violated(
        "commits-fenced",
        atMs,
        `a commit by ${member} with generation ${generation} was accepted, though ${wrong}`,
      );
  }
}

interface CheckedProcess {
  member: string;
  settings: ConsumerSettings;
  events: LabEvent[];
}

/** The records that were found missing or surplus when the run ended. */
interface FinalRecords {
  endMs: number;
  skipped: (OffsetRange & { byReset: boolean; byCrash: boolean; queuedBy?: unknown })[];
  beyondEnd: OffsetRange[];
}

function checkPollTimers(group: string, processes: CheckedProcess[]): Violation[] {
  return processes.flatMap(({ member, events, settings }) =>
    events
      .filter(
        (event) =>
          event.type === "poll-expired" &&
          event.atMs + ROUNDING_MS < event.lastPollMs + settings["max.poll.interval.ms"],
      )
      .map(
        ({ atMs }): Violation => ({
          invariant: "no-early-eviction",
          group,
          atMs,
          message: `the poll timer of ${member} expired early`,
        }),
      ),
  );
}

function checkRecords(group: string, records: FinalRecords): Violation[] {
  const lost = records.skipped.filter(({ byReset, byCrash, queuedBy }) => !byReset && !byCrash && !queuedBy);
  return [
    ...records.beyondEnd.map((range) => ({ range, what: "were processed but never produced" })),
    ...lost.map((range) => ({ range, what: "were passed over but never processed" })),
  ].map(({ range: { topic, partition, from, to }, what }) => ({
    invariant: "records-add-up",
    group,
    atMs: records.endMs,
    message: `offsets ${from} to ${to - 1} of ${partitionName(topic, partition)} ${what}`,
  }));
}

/** `records` is null if they need not add up, as in a log that was cut short. */
export function checkInvariants(
  group: string,
  events: LabEvent[],
  processes: CheckedProcess[],
  records: FinalRecords | null,
): Violation[] {
  const checker = new CoordinatorChecker(group);
  for (const event of events) checker.see(event);
  return [
    ...checker.violations,
    ...checkPollTimers(group, processes),
    ...(records ? checkRecords(group, records) : []),
  ];
}
