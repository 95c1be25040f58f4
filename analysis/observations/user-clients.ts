// A user's client reports nothing about itself. This file infers what it must have done from the coordinator's events,
// and adds the events that a lab member would have reported, so that the rest of the analysis works for both.

import {
  COORDINATOR,
  type EventBody,
  type EventOf,
  type Grant,
  type LabEvent,
  type MemberEvent,
} from "../../model/events.ts";
import type { Pool } from "../../model/scenario.ts";
import { groupByTopic, subtract, type TopicPartitions } from "../../protocol/partitions.ts";
import { isEagerStrategy } from "../../protocol/rebalance-protocol.ts";
import { CONSUMER_DEFAULTS, type ConsumerSettings } from "../../protocol/settings.ts";
import { TICK_MS } from "../sorted.ts";
import { ofType } from "./processes.ts";
import { standardAssignor } from "./program-settings.ts";
import { NO_POOL, type Source, sourceOf } from "./sources.ts";

/** What the Java client gives as its reason to leave. */
const POLL_TIMEOUT = /poll timeout has expired/;

interface ClientProcess {
  start: EventOf<"process-started">;
  /** The settings that the scenario gives it. */
  planned: Partial<ConsumerSettings>;
  source: Source;
  memberIds: Set<string>;
}

/** One member id of a client. */
interface Membership {
  info: EventOf<"member-added">;
  client: ClientProcess;
  held: TopicPartitions;
  /** Whether it gives up everything before it joins again. */
  eager: boolean;
  grantedMs: number;
  /** Its latest grant, and those of its partitions that the client has fetched since. */
  granted: TopicPartitions;
  fetched: TopicPartitions;
}

class EventInference {
  readonly events: LabEvent[] = [];
  /** Null for the lab's own members. */
  readonly #clients = new Map<string, ClientProcess | null>();
  readonly #memberships = new Map<string, Membership>();
  readonly #assignors = new Map<string, string | null>();
  /** The assignors that each name last offered to each group. */
  readonly #offered = new Map<string, string[]>();
  /** When the latest fault on each name ended; Infinity while it lasts. */
  readonly #lastFaultMs = new Map<string, number>();
  /** The member ids that gave the poll timeout as their reason to leave. */
  readonly #pollTimeouts: Set<string>;
  /** The joins still to apply, latest first. A join is logged with its reply, but took effect when it was received. */
  readonly #joins: EventOf<"exchange">[];

  constructor(
    log: LabEvent[],
    private readonly pools: Pool[],
  ) {
    const exchanges = ofType(log, "exchange");
    this.#joins = exchanges.filter(({ api }) => api === "JoinGroup").sort((a, b) => b.receivedMs - a.receivedMs);
    this.#pollTimeouts = new Set(
      exchanges.filter(({ reason }) => POLL_TIMEOUT.test(reason ?? "")).map(({ memberId }) => memberId),
    );
    for (const event of log) {
      while ((this.#joins.at(-1)?.receivedMs ?? Infinity) <= event.atMs)
        this.#joined(this.#joins.pop() as EventOf<"exchange">);
      this.#apply(event);
    }
  }

  #apply(event: LabEvent): void {
    if (event.type === "process-started") {
      const start = { ...event, settings: { ...event.settings } };
      const source = sourceOf(event);
      const planned = { ...this.pools.find(({ name }) => name === event.pool)?.config, ...event.settings };
      this.#clients.set(event.member, source.seesMemberState ? null : { start, planned, source, memberIds: new Set() });
      this.events.push(start);
      return;
    }
    if (event.type === "member-added") this.#admitted(event);
    if (event.type === "member-removed") this.#removed(event);
    else this.events.push(event);
    if (event.type === "generation-reached") this.#assignors.set(event.group, event.assignor);
    if (event.type === "fault-started" || event.type === "fault-ended")
      this.#lastFaultMs.set(event.member, event.type === "fault-ended" ? event.atMs : Infinity);
    if (event.type === "client-settings") this.#offered.set(`${event.member} ${event.group}`, event.assignors);
    if (event.type === "granted") this.#granted(event);
    if (event.type === "coordinator-started") this.#disconnected(event.atMs);
    if (event.type === "group-loaded") this.#loaded(event);
    if (event.type === "fetch-started" && this.#clients.get(event.member)) {
      const { member, group, positions, atMs } = event;
      this.#add({ type: "positioned", member, group, partitions: groupByTopic(positions), reset: [] }, atMs);
      for (const memberId of this.#clients.get(member)?.memberIds ?? [])
        this.#memberships.get(memberId)?.fetched.push(...groupByTopic(positions));
    }
    if (event.type === "exchange" && event.api === "SyncGroup" && event.error === "NONE") this.#synced(event);
  }

  #add(body: EventBody, atMs: number): void {
    this.events.push({ ...body, atMs });
  }

  /** Skips events for a process that has restarted since: they would be attributed to its successor. */
  #addMemberEvent({ info: { member, group }, client }: Membership, event: MemberEvent, atMs: number): void {
    if (this.#clients.get(member) === client) this.#add({ ...event, member, group }, atMs);
  }

  #release(membership: Membership, type: "revoked" | "lost", partitions: TopicPartitions, atMs: number): void {
    if (partitions.length > 0) this.#addMemberEvent(membership, { type, partitions }, atMs);
    membership.held = subtract(membership.held, partitions);
  }

  #admitted(info: EventOf<"member-added">): void {
    const { member, memberId, group, atMs } = info;
    if (!this.#clients.has(member)) {
      const start = { member, group, atMs, pool: NO_POOL, topics: [], settings: { ...CONSUMER_DEFAULTS }, step: null };
      this.#apply({ type: "process-started", client: "app", ...start });
    }
    const client = this.#clients.get(member);
    if (!client) return;
    // A program may also join groups of its own, with other settings.
    if (!client.source.seesProcess || client.start.group === group) this.#observeSettings(client, info);
    client.memberIds.add(memberId);
    const fresh = { client, held: [], eager: false, grantedMs: -Infinity, granted: [], fetched: [] };
    this.#memberships.set(memberId, { ...fresh, ...this.#memberships.get(memberId), info });
  }

  /** Replaces the scenario's settings with those that the client really uses, so that findings go by them. */
  #observeSettings({ start, source, planned }: ClientProcess, info: EventOf<"member-added">): void {
    const { protocol, instanceId, sessionTimeoutMs, rebalanceTimeoutMs } = info;
    Object.assign(start.settings, {
      "group.protocol": protocol,
      "group.instance.id": instanceId,
      "session.timeout.ms": sessionTimeoutMs,
      "max.poll.interval.ms": rebalanceTimeoutMs,
      "rebalance.timeout.ms": planned["rebalance.timeout.ms"] ? rebalanceTimeoutMs : null,
    } satisfies Partial<ConsumerSettings>);
    // A client does not send its heartbeat interval. One that ignores the scenario's session timeout is taken to ignore
    // that too, and to follow Kafka's advice of at most a third of the session timeout.
    if (!source.seesProcess || sessionTimeoutMs !== planned["session.timeout.ms"])
      start.settings["heartbeat.interval.ms"] = Math.min(
        CONSUMER_DEFAULTS["heartbeat.interval.ms"],
        sessionTimeoutMs / 3,
      );
  }

  /** A client reads again only once it has found the new coordinator. */
  #disconnected(atMs: number): void {
    // The event goes just before the restart, because otherwise the restart would end the outage.
    for (const membership of this.#memberships.values())
      this.#addMemberEvent(membership, { type: "fetching-stopped", partitions: membership.held }, atMs - TICK_MS);
  }

  #loaded({ group, members, atMs }: EventOf<"group-loaded">): void {
    const stored = new Set(members.map(({ memberId }) => memberId));
    for (const [memberId, membership] of this.#memberships) {
      if (membership.info.group !== group || stored.has(memberId)) continue;
      this.#release(membership, "lost", membership.held, atMs);
      this.#memberships.delete(memberId);
      membership.client.memberIds.delete(memberId);
    }
  }

  #joined({ memberId, receivedMs }: EventOf<"exchange">): void {
    const membership = this.#memberships.get(memberId);
    if (!membership) return;
    if (membership.eager) this.#release(membership, "revoked", membership.held, receivedMs);
    this.#addMemberEvent(membership, { type: "joining", reason: "" }, receivedMs);
  }

  /** A static member that missed the barrier joins again without a rebalance, and is sent the grant that it already has. */
  #synced({ memberId, atMs }: EventOf<"exchange">): void {
    const membership = this.#memberships.get(memberId);
    if (!membership?.eager || membership.held.length > 0 || membership.granted.length === 0) return;
    const { granted, fetched } = membership;
    membership.held = granted;
    this.#addMemberEvent(membership, { type: "assigned", partitions: granted }, atMs);
    // Only the first fetch after a grant is logged, and the member may have made that one while it was cut off.
    if (fetched.length > 0)
      this.#addMemberEvent(membership, { type: "positioned", partitions: fetched, reset: [] }, atMs);
  }

  #granted({ group, grants, atMs }: EventOf<"granted">): void {
    const granted = grants.flatMap((grant): [Membership, Grant][] => {
      const membership = this.#memberships.get(grant.memberId);
      return membership ? [[membership, grant]] : [];
    });
    // Releases come first, since one process may hold both the old and the new member.
    for (const [membership, { partitions, revoking = [] }] of granted) {
      this.#release(membership, "revoked", subtract(subtract(membership.held, partitions), revoking), atMs);
      if (revoking.length > 0)
        this.#addMemberEvent(membership, { type: "fetching-stopped", partitions: revoking }, atMs);
    }
    for (const [membership, { partitions, revoking = [] }] of granted) {
      const { start, source } = membership.client;
      const gained = subtract(partitions, membership.held);
      const classic = membership.info.protocol === "classic";
      if (classic || gained.length > 0)
        this.#addMemberEvent(membership, { type: "assigned", partitions: gained }, atMs);
      membership.held = groupByTopic(
        [...partitions, ...revoking].flatMap(({ topic, partitions }) =>
          partitions.map((partition) => ({ topic, partition })),
        ),
      );
      membership.grantedMs = atMs;
      membership.granted = partitions;
      membership.fetched = [];
      if (!source.seesProcess) start.topics = [...new Set([...start.topics, ...gained.map(({ topic }) => topic)])];
      // An older log has only the assignor that the group chose.
      const offered = this.#offered.get(`${membership.info.member} ${group}`) ?? [this.#assignors.get(group) ?? ""];
      membership.eager = classic && isEagerStrategy(offered);
      if (classic && (!source.seesProcess || start.group === group))
        start.settings["partition.assignment.strategy"] = offered.map(
          (name) => standardAssignor(name) ?? (isEagerStrategy([name]) ? "range" : "cooperative-sticky"),
        );
    }
  }

  #removed(removal: EventOf<"member-removed">): void {
    const { member, memberId, reason, lastContactMs, atMs } = removal;
    const membership = this.#memberships.get(memberId);
    if (!membership) {
      this.events.push(removal);
      return;
    }
    this.#memberships.delete(memberId);
    const { client, info } = membership;
    const expired = this.#pollTimeouts.has(memberId);
    if (expired)
      this.#addMemberEvent(membership, { type: "poll-expired", lastPollMs: atMs - info.rebalanceTimeoutMs }, atMs);
    // If the lab cannot see the process, and no fault explains its silence, assume that it died at its last contact.
    const explained = [member, COORDINATOR].some((name) => (this.#lastFaultMs.get(name) ?? -Infinity) >= lastContactMs);
    const vanished = !client.source.seesProcess && reason === "session-timeout" && !explained;
    const stoppedMs = vanished ? Math.max(lastContactMs, membership.grantedMs) : atMs;
    this.#release(membership, reason === "left" && !expired ? "revoked" : "lost", membership.held, stoppedMs);
    this.events.push(removal);
    client.memberIds.delete(memberId);
    if (client.source.seesProcess || client.memberIds.size > 0) return;
    this.#clients.delete(member);
    this.#add({ type: "process-exited", member, reason: "closed" }, reason === "replaced" ? atMs : atMs + TICK_MS);
  }
}

/** Takes a log sorted by time, and returns it with the inferred events, also sorted. */
export function withUserClientEvents(log: LabEvent[]): LabEvent[] {
  const [start] = ofType(log, "run-started");
  const pools = start?.scenario.pools ?? [];
  const hasUserClients =
    start?.scenario.standing || pools.some(({ name, client }) => !sourceOf({ client, pool: name }).seesMemberState);
  return hasUserClients ? new EventInference(log, pools).events.sort((a, b) => a.atMs - b.atMs) : log;
}
