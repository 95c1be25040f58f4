// A real client tells the lab nothing about itself. What it must have done is inferred from what the coordinator saw,
// and put into the words of the lab's own members, so that the rest of the analysis serves both.

import {
  COORDINATOR,
  type EventBody,
  type EventOf,
  type Grant,
  type LabEvent,
  type MemberEvent,
} from "../../model/events.ts";
import { groupByTopic, subtract, type TopicPartitions } from "../../protocol/partitions.ts";
import { ASSIGNOR_NAMES, CONSUMER_DEFAULTS, type ConsumerSettings } from "../../protocol/settings.ts";
import { TICK_MS } from "../sorted.ts";
import { ofType } from "./processes.ts";
import { NO_POOL } from "./sources.ts";

/** What the Java client gives as its reason to leave. */
const POLL_TIMEOUT = /poll timeout has expired/;

interface Client {
  start: EventOf<"process-started">;
  memberIds: Set<string>;
}

interface Seat {
  info: EventOf<"member-added">;
  client: Client;
  held: TopicPartitions;
  /** Whether it gives up everything before it joins again. */
  eager: boolean;
  grantedMs: number;
}

class Inference {
  readonly events: LabEvent[] = [];
  /** Null for the lab's own members. */
  readonly #clients = new Map<string, Client | null>();
  readonly #seats = new Map<string, Seat>();
  readonly #assignors = new Map<string, string | null>();
  readonly #lastFaultMs = new Map<string, number>();
  readonly #pollTimeouts: Set<string>;
  /** A join is logged with its reply, which may come after its member is gone. */
  readonly #joins: EventOf<"exchange">[];

  constructor(log: LabEvent[]) {
    const exchanges = ofType(log, "exchange");
    this.#joins = exchanges.filter(({ api }) => api === "JoinGroup").sort((a, b) => b.receivedMs - a.receivedMs);
    this.#pollTimeouts = new Set(
      exchanges.filter(({ reason }) => POLL_TIMEOUT.test(reason ?? "")).map(({ memberId }) => memberId),
    );
    for (const event of log) {
      while ((this.#joins.at(-1)?.receivedMs ?? Infinity) <= event.atMs)
        this.#joined(this.#joins.pop() as EventOf<"exchange">);
      this.#see(event);
    }
  }

  #see(event: LabEvent): void {
    if (event.type === "process-started") {
      const start = { ...event, settings: { ...event.settings } };
      this.#clients.set(event.member, event.client === "app" ? { start, memberIds: new Set() } : null);
      this.events.push(start);
      return;
    }
    if (event.type === "member-added") this.#admitted(event);
    if (event.type === "member-removed") this.#removed(event);
    else this.events.push(event);
    if (event.type === "generation-reached") this.#assignors.set(event.group, event.assignor);
    if (event.type === "fault-started" || event.type === "fault-ended")
      this.#lastFaultMs.set(event.member, event.type === "fault-ended" ? event.atMs : Infinity);
    if (event.type === "granted") this.#granted(event);
    if (event.type === "coordinator-started") this.#disconnected(event.atMs);
    if (event.type === "group-loaded") this.#loaded(event);
    if (event.type === "fetch-started" && this.#clients.get(event.member)) {
      const { member, group, positions, atMs } = event;
      this.#add({ type: "positioned", member, group, partitions: groupByTopic(positions), reset: [] }, atMs);
    }
  }

  #add(body: EventBody, atMs: number): void {
    this.events.push({ ...body, atMs });
  }

  /** Nothing is put into the mouth of a process that has since been replaced. */
  #say({ info: { member, group }, client }: Seat, event: MemberEvent, atMs: number): void {
    if (this.#clients.get(member) === client) this.#add({ ...event, member, group }, atMs);
  }

  #release(seat: Seat, type: "revoked" | "lost", partitions: TopicPartitions, atMs: number): void {
    if (partitions.length > 0) this.#say(seat, { type, partitions }, atMs);
    seat.held = subtract(seat.held, partitions);
  }

  #admitted(info: EventOf<"member-added">): void {
    const { member, memberId, group, atMs } = info;
    if (!this.#clients.has(member)) {
      const guest = { member, group, atMs, pool: NO_POOL, topics: [], settings: { ...CONSUMER_DEFAULTS }, step: null };
      this.#see({ type: "process-started", client: "app", ...guest });
    }
    const client = this.#clients.get(member);
    if (!client) return;
    const { protocol, instanceId, sessionTimeoutMs, rebalanceTimeoutMs } = info;
    Object.assign(client.start.settings, {
      "group.protocol": protocol,
      "group.instance.id": instanceId,
      "session.timeout.ms": sessionTimeoutMs,
      "max.poll.interval.ms": rebalanceTimeoutMs,
    } satisfies Partial<ConsumerSettings>);
    // A client does not tell its heartbeat interval, and Kafka advises a third of the session at most.
    if (client.start.pool === NO_POOL)
      client.start.settings["heartbeat.interval.ms"] = Math.min(
        CONSUMER_DEFAULTS["heartbeat.interval.ms"],
        sessionTimeoutMs / 3,
      );
    client.memberIds.add(memberId);
    const fresh = { client, held: [], eager: false, grantedMs: -Infinity };
    this.#seats.set(memberId, { ...fresh, ...this.#seats.get(memberId), info });
  }

  /** A client reads again only once it has found the new coordinator. */
  #disconnected(atMs: number): void {
    // Ahead of the restart itself, which would end the outage.
    for (const seat of this.#seats.values())
      this.#say(seat, { type: "fetching-stopped", partitions: seat.held }, atMs - TICK_MS);
  }

  #loaded({ group, members, atMs }: EventOf<"group-loaded">): void {
    const stored = new Set(members.map(({ memberId }) => memberId));
    for (const [memberId, seat] of this.#seats) {
      if (seat.info.group !== group || stored.has(memberId)) continue;
      this.#release(seat, "lost", seat.held, atMs);
      this.#seats.delete(memberId);
      seat.client.memberIds.delete(memberId);
    }
  }

  #joined({ memberId, receivedMs }: EventOf<"exchange">): void {
    const seat = this.#seats.get(memberId);
    if (!seat) return;
    if (seat.eager) this.#release(seat, "revoked", seat.held, receivedMs);
    this.#say(seat, { type: "joining", reason: "" }, receivedMs);
  }

  #granted({ group, grants, atMs }: EventOf<"granted">): void {
    const seated = grants.flatMap((grant): [Seat, Grant][] => {
      const seat = this.#seats.get(grant.memberId);
      return seat ? [[seat, grant]] : [];
    });
    // Releases come first, since one process may hold both the old and the new member.
    for (const [seat, { partitions, revoking = [] }] of seated) {
      this.#release(seat, "revoked", subtract(subtract(seat.held, partitions), revoking), atMs);
      if (revoking.length > 0) this.#say(seat, { type: "fetching-stopped", partitions: revoking }, atMs);
    }
    for (const [seat, { partitions, revoking = [] }] of seated) {
      const { start } = seat.client;
      const gained = subtract(partitions, seat.held);
      const classic = seat.info.protocol === "classic";
      if (classic || gained.length > 0) this.#say(seat, { type: "assigned", partitions: gained }, atMs);
      seat.held = groupByTopic(
        [...partitions, ...revoking].flatMap(({ topic, partitions }) =>
          partitions.map((partition) => ({ topic, partition })),
        ),
      );
      seat.grantedMs = atMs;
      if (start.pool === NO_POOL) start.topics = [...new Set([...start.topics, ...gained.map(({ topic }) => topic)])];
      const assignor = this.#assignors.get(group) ?? "";
      // Kafka Streams' assignor, `stream`, is cooperative too.
      seat.eager = classic && !/cooperative|^stream$/i.test(assignor);
      const known = ASSIGNOR_NAMES.find((name) => name === assignor);
      if (classic)
        start.settings["partition.assignment.strategy"] = [known ?? (seat.eager ? "range" : "cooperative-sticky")];
    }
  }

  #removed(removal: EventOf<"member-removed">): void {
    const { member, memberId, reason, lastContactMs, atMs } = removal;
    const seat = this.#seats.get(memberId);
    if (!seat) {
      this.events.push(removal);
      return;
    }
    this.#seats.delete(memberId);
    const { client, info } = seat;
    const expired = this.#pollTimeouts.has(memberId);
    if (expired) this.#say(seat, { type: "poll-expired", lastPollMs: atMs - info.rebalanceTimeoutMs }, atMs);
    // The lab cannot see a guest die, so unless a fault says otherwise, it stopped when it was last heard from.
    const explained = [member, COORDINATOR].some((name) => (this.#lastFaultMs.get(name) ?? -Infinity) >= lastContactMs);
    const vanished = client.start.pool === NO_POOL && reason === "session-timeout" && !explained;
    const stoppedMs = vanished ? Math.max(lastContactMs, seat.grantedMs) : atMs;
    this.#release(seat, reason === "left" && !expired ? "revoked" : "lost", seat.held, stoppedMs);
    this.events.push(removal);
    client.memberIds.delete(memberId);
    if (client.start.pool !== NO_POOL || client.memberIds.size > 0) return;
    this.#clients.delete(member);
    this.#add({ type: "process-exited", member, reason: "closed" }, reason === "replaced" ? atMs : atMs + TICK_MS);
  }
}

/** Takes a log in the order of time, and returns one. */
export function withUserClientEvents(log: LabEvent[]): LabEvent[] {
  const [start] = ofType(log, "run-started");
  const userClient = start?.scenario.standing || start?.scenario.pools.some(({ client }) => client === "app");
  return userClient ? new Inference(log).events.sort((a, b) => a.atMs - b.atMs) : log;
}
