// Follows a classic group through its generations. It decides nothing: each step is taken only when a reply or a
// description shows that the broker took it.
import { sameProtocols } from "../../coordinator/classic/member-registry.ts";
import { assignedTo, rejoinCause } from "../../coordinator/classic/rejoin-cause.ts";
import type { Cause } from "../../model/metrics.ts";
import { Code } from "../../protocol/errors.ts";
import type { MemberAssignment } from "../../protocol/messages.ts";
import type { Exchange, ExchangeOf } from "./exchange.ts";
import { type Follower, type GroupView, type KnownMember, REMOVAL_CAUSES, reasonOfRemoval } from "./group-view.ts";
import { acceptedIdOf, infoOf, type Join } from "./joins.ts";

const NO_ASSIGNMENT = new Uint8Array(0);

export class ClassicFollower implements Follower {
  /** The joins that were sent, and whose effect is not known yet. */
  readonly #openJoins = new Set<Join>();
  /** The members that wait at the barrier, in the order of their arrival. */
  readonly #joined = new Set<KnownMember>();
  readonly #unsynced = new Set<KnownMember>();
  readonly #awaitingSync = new Set<KnownMember>();
  #absent: string[] = [];
  /** When the barrier's timer or the sync timer runs out. */
  #phaseDueMs = Infinity;
  #leaderId: string | null = null;
  #protocolName: string | null = null;
  #holdsConsumers = true;
  #leaderAssignments: MemberAssignment[] | null = null;
  /** The broker stores a group when it becomes Stable or Empty, and its successor loads that. */
  #stored: { generation: number; members: KnownMember[] } = { generation: 0, members: [] };
  /** The state in the last description that no traffic accounted for. */
  #unexplainedState: string | null = null;

  constructor(private readonly view: GroupView) {}

  sent(exchange: Exchange): void {
    if (exchange.api === "JoinGroup") {
      this.#openJoins.add(exchange);
      this.#applyJoin(exchange);
    } else if (exchange.api === "SyncGroup") {
      this.#syncSent(exchange);
    }
  }

  answered(exchange: Exchange): void {
    if (exchange.api === "JoinGroup") {
      this.#joinAnswered(exchange);
    } else if (exchange.api === "SyncGroup") {
      this.#syncAnswered(exchange);
    } else if (exchange.api === "Heartbeat" && exchange.reply?.errorCode === Code.REBALANCE_IN_PROGRESS) {
      // The request that began this rebalance may be the next observation, so `described` decides about it.
      this.#applyOpenJoins();
    }
  }

  /** Call this after the observations that came before the description. `quiet` means that no other may change the group. */
  described(quiet: boolean): void {
    const { view } = this;
    const state = view.later?.state;
    this.#applyOpenJoins();
    for (const join of this.#openJoins) if (state && join.reply === null) this.#openJoins.delete(join);
    if (state === "Stable" && view.state === "CompletingRebalance" && this.#leaderAssignments) this.#stabilize();
    if (state === "Empty" && view.state === "PreparingRebalance" && view.members.size === 0) this.#closeBarrier(null);
    // A description can overtake the replies that explain it, so a state is taken over only when it is seen twice.
    const unexplained = quiet && state !== undefined && state !== view.state ? state : null;
    if (unexplained !== null && unexplained === this.#unexplainedState) this.#takeOver(unexplained);
    this.#unexplainedState = unexplained;
  }

  timersOf(member: KnownMember): ReturnType<Follower["timersOf"]> {
    const { info, lastContactMs } = member;
    if (this.#joined.has(member) || this.#awaitingSync.has(member)) return {};
    const missesBarrier = this.view.state === "PreparingRebalance" && info.instanceId === null;
    return {
      "session-timeout": lastContactMs + info.sessionTimeoutMs,
      ...(missesBarrier && { "rebalance-timeout": this.#phaseDueMs }),
      ...(this.#unsynced.has(member) && { "sync-timeout": this.#phaseDueMs }),
    };
  }

  remove(member: KnownMember, reason: keyof typeof REMOVAL_CAUSES): void {
    const wasAwaited = this.view.state === "PreparingRebalance" && !this.#joined.has(member);
    if (wasAwaited && reason !== "left") this.#absent.push(member.info.member);
    this.#forget(member);
    this.view.remove(member, reason);
    this.prepare(REMOVAL_CAUSES[reason], member.info);
  }

  /** Starts a rebalance, unless one is being prepared. */
  prepare(cause: Cause, by: Parameters<GroupView["trigger"]>[1]): void {
    const { view } = this;
    if (view.state === "PreparingRebalance") return;
    if (view.state === "CompletingRebalance")
      for (const member of view.members.values()) member.assignment = NO_ASSIGNMENT;
    view.trigger(cause, by);
    view.enter("PreparingRebalance");
    this.#joined.clear();
    this.#unsynced.clear();
    this.#startPhaseTimer();
  }

  load(): void {
    const { view } = this;
    const known = new Map(
      [...view.members.values(), ...this.#stored.members].map((each) => [each.info.memberId, each]),
    );
    view.generation = this.#stored.generation;
    view.load([...known.values()].flatMap((each) => (view.later?.members.has(each.info.memberId) ? { ...each } : [])));
    for (const set of [this.#joined, this.#unsynced, this.#awaitingSync]) set.clear();
    this.#absent = [];
    view.enter(view.members.size > 0 ? "Stable" : "Empty");
  }

  #forget(member: KnownMember): void {
    for (const set of [this.#joined, this.#unsynced, this.#awaitingSync]) set.delete(member);
  }

  #startPhaseTimer(): void {
    const { members, ports } = this.view;
    const timeoutMs = [...members.values()].reduce((most, { info }) => Math.max(most, info.rebalanceTimeoutMs), 0);
    this.#phaseDueMs = ports.nowMs() + timeoutMs;
  }

  #applyOpenJoins(): void {
    for (const join of this.#openJoins) this.#applyJoin(join);
  }

  #applyJoin(join: Join): void {
    const { view } = this;
    const memberId = acceptedIdOf(join, view, this.#openJoins);
    if (memberId === null) return;
    const known = view.members.get(memberId);
    const holder = known ? undefined : view.withInstanceId(join.body.groupInstanceId);
    const rebalances = join.reply ? join.reply.generationId !== view.generation : view.later?.state !== view.state;
    const waits = rebalances || view.state === "PreparingRebalance";
    // A description can overtake the join, so only the reply can show that a known member's join changed nothing.
    if (known && !waits && !join.reply) return;
    this.#openJoins.delete(join);
    if (known && !waits) return;

    const cause = known ? this.#causeOfRejoin(known, join) : holder ? "member-rejoined" : "member-joined";
    if (holder) {
      this.#forget(holder);
      view.remove(holder, "replaced");
      if (this.#leaderId === holder.info.memberId) this.#leaderId = memberId;
    }
    const member = view.admit(infoOf(join, memberId), holder);
    member.protocols = join.body.protocols;
    this.#holdsConsumers = join.body.protocolType === "consumer";
    if (holder) view.grant([Object.assign(member, { epoch: view.generation })]);
    if (holder && !waits && view.state === "Stable") {
      this.#store();
      return;
    }
    this.prepare(cause, member.info);
    this.#joined.add(member);
  }

  #causeOfRejoin(member: KnownMember, { body }: Join): Cause {
    const cause = rejoinCause(member, body, this.#protocolName);
    const mayHaveSeenTopicGrow =
      member.info.memberId === this.#leaderId || sameProtocols(member.protocols, body.protocols);
    return cause === "member-rejoined" && mayHaveSeenTopicGrow && this.#missesPartitions() ? "partitions-added" : cause;
  }

  #missesPartitions(): boolean {
    const { members, ports } = this.view;
    const counts = new Map<string, number>();
    for (const { topic, partitions } of [...members.values()].flatMap(({ assigned }) => assigned))
      counts.set(topic, Math.max(counts.get(topic) ?? 0, ...partitions.map((partition) => partition + 1)));
    return [...counts].some(([topic, count]) => count < (ports.partitionCount(topic) ?? 0));
  }

  #joinAnswered(join: Join): void {
    const { view } = this;
    const { reply } = join;
    // The broker goes on counting a join whose connection has ended.
    if (!reply) return;
    if (reply.errorCode === Code.NONE) this.#applyOpenJoins();
    this.#openJoins.delete(join);
    const member = view.members.get(reply.memberId || join.body.memberId);
    if (reply.errorCode !== Code.NONE) {
      if (member) this.#joined.delete(member);
    } else if (reply.generationId !== view.generation && member && this.#joined.has(member)) {
      // Without a description, the closed barrier itself shows that these are gone.
      for (const gone of view.later ? [] : this.#missingDynamic())
        this.remove(gone, reasonOfRemoval(this.timersOf(gone), view.ports.nowMs()));
      this.#closeBarrier(reply);
    }
  }

  /** The members without an instance id that have sent no JoinGroup in this rebalance. */
  #missingDynamic(): KnownMember[] {
    const joining = new Set(Array.from(this.#openJoins, ({ body }) => body.memberId));
    return [...this.view.members.values()].filter(
      (member) => member.info.instanceId === null && !this.#joined.has(member) && !joining.has(member.info.memberId),
    );
  }

  /** Without a reply, the generation is the next one, and its leader and assignor are not known. */
  #closeBarrier(reply: Join["reply"]): void {
    const { view } = this;
    const { members, group, ports } = view;
    const missing = [...members.values()].filter((member) => !this.#joined.has(member));
    view.generation = reply?.generationId ?? view.generation + 1;
    this.#leaderId = reply?.leader ?? null;
    this.#protocolName = reply?.protocolName ?? null;
    this.#leaderAssignments = null;
    ports.emit({
      type: "generation-reached",
      group,
      generation: view.generation,
      members: members.size,
      leader: members.get(this.#leaderId ?? "")?.info.member ?? null,
      assignor: this.#protocolName,
      waitedFor: [...this.#joined].at(-1)?.info.member ?? null,
      absent: [...this.#absent.splice(0), ...missing.map(({ info }) => info.member)],
    });
    this.#joined.clear();
    view.enter(members.size > 0 ? "CompletingRebalance" : "Empty");
    if (members.size === 0) this.#store();
    for (const member of members.values()) {
      view.renew(member, "join");
      this.#unsynced.add(member);
    }
    this.#startPhaseTimer();
  }

  #syncSent({ body }: ExchangeOf<"SyncGroup">): void {
    const { view } = this;
    const member = view.members.get(body.memberId);
    if (!member || body.generationId !== view.generation) return;
    this.#unsynced.delete(member);
    if (view.state !== "CompletingRebalance") return;
    this.#awaitingSync.add(member);
    if (body.memberId === this.#leaderId) this.#leaderAssignments = body.assignments;
  }

  #syncAnswered({ body, reply }: ExchangeOf<"SyncGroup">): void {
    const { view } = this;
    if (!reply) return;
    const current = body.generationId === view.generation;
    if (reply.errorCode === Code.NONE && current && view.state === "CompletingRebalance") this.#stabilize();
    const member = view.members.get(body.memberId);
    if (member && this.#awaitingSync.delete(member)) view.renew(member, "sync");
  }

  #stabilize(): void {
    const { view } = this;
    const sent = new Map(this.#leaderAssignments?.map(({ memberId, assignment }) => [memberId, assignment]));
    for (const [memberId, member] of view.members) {
      member.epoch = view.generation;
      member.assignment = sent.get(memberId) ?? NO_ASSIGNMENT;
      // A leader that does not go through the gateway shows its assignment only in the description.
      const partitions = this.#leaderAssignments ? assignedTo(member) : view.later?.members.get(memberId)?.partitions;
      member.assigned = (this.#holdsConsumers && partitions) || [];
    }
    for (const member of this.#awaitingSync) view.renew(member, "sync");
    this.#awaitingSync.clear();
    this.#store();
    view.grant(view.members.values());
    view.enter("Stable");
  }

  #store(): void {
    const { generation, members } = this.view;
    this.#stored = { generation, members: Array.from(members.values(), (member) => ({ ...member })) };
  }

  /** The broker has moved on without any traffic that the gateway saw. */
  #takeOver(state: string): void {
    const { view } = this;
    if (state === "PreparingRebalance") {
      // A join whose member id is not known yet is the only request that can have begun it.
      const [join] = this.#openJoins;
      this.prepare(join ? "member-joined" : "unknown", join ? { member: join.member, memberId: null } : null);
    } else if (view.state === "PreparingRebalance") {
      // Kafka keeps no dynamic member that missed the barrier. If one is left, the rebalance was given up.
      if (this.#missingDynamic().length === 0) this.#closeBarrier(null);
      else if (state === "Stable") view.enter(state);
    } else if (view.state === "CompletingRebalance" && state === "Stable") {
      this.#stabilize();
    } else if (state === "Empty" && view.members.size === 0) {
      view.enter("Empty");
    }
  }
}
