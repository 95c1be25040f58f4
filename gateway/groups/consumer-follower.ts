// Follows a KIP-848 group through its epochs, with any classic members that it has. Like the classic follower, it takes
// a step only when a reply or a description shows that the broker took it.
import type { GroupMemberInfo } from "../../model/events.ts";
import type { Cause } from "../../model/metrics.ts";
import { type Subscription, tryDecodeAssignment, tryDecodeSubscription } from "../../protocol/consumer-protocol.ts";
import { Code } from "../../protocol/errors.ts";
import { type JoinProtocol, MemberEpoch, type TopicIdPartitions } from "../../protocol/messages.ts";
import { countPartitions, groupByTopic, subtract, type TopicPartitions } from "../../protocol/partitions.ts";
import { sum } from "../../util/collections.ts";
import type { Exchange, ExchangeOf } from "./exchange.ts";
import { type Follower, type GroupView, type KnownMember, REMOVAL_CAUSES } from "./group-view.ts";
import { acceptedIdOf, infoOf, type Join } from "./joins.ts";

const REGEX_RESOLVED_WITHIN_MS = 1_000;

type Heartbeat = ExchangeOf<"ConsumerGroupHeartbeat">;

function union(...sets: TopicPartitions[]): TopicPartitions {
  return groupByTopic(
    sets.flat().flatMap(({ topic, partitions }) => partitions.map((partition) => ({ topic, partition }))),
  );
}

function subscriptionIn([first]: JoinProtocol[]): Subscription | null {
  return first ? tryDecodeSubscription(first.metadata) : null;
}

/** The id of the member that this heartbeat's reply or the description shows. Null if the heartbeat had no effect yet. */
export function heartbeatingId({ body, reply }: Heartbeat, view: GroupView): string | null {
  if (reply) return reply.errorCode === Code.NONE ? (reply.memberId ?? body.memberId) : null;
  return view.later?.members.has(body.memberId) ? body.memberId : null;
}

export class ConsumerFollower implements Follower {
  /** The group epoch, as far as its rises have been accounted for. */
  #groupEpoch: number;
  #awaitsTarget = false;
  /** How many partitions the subscribed topics had when the group epoch last rose. */
  #partitionCount = 0;
  /** The last member to send a new regular expression. Kafka resolves it in the background, and then raises the epoch. */
  #newRegex: { by: GroupMemberInfo; atMs: number } | null = null;
  #targets = new Map<string, { partitions: TopicPartitions }>();
  readonly #applied = new WeakSet<Exchange>();

  /** `downgrade` hands the group to the classic protocol, which then rebalances. */
  constructor(
    private readonly view: GroupView,
    private readonly downgrade: (cause: Cause, by: GroupMemberInfo) => void,
  ) {
    this.#groupEpoch = view.generation;
    for (const member of view.members.values())
      member.subscription = { topics: subscriptionIn(member.protocols)?.topics.toSorted() ?? [], regex: "" };
  }

  sent(exchange: Exchange): void {
    if (exchange.api === "ConsumerGroupHeartbeat") this.#applyHeartbeat(exchange);
    else if (exchange.api === "JoinGroup") this.#applyJoin(exchange);
  }

  answered(exchange: Exchange): void {
    const { view } = this;
    if (exchange.api === "ConsumerGroupHeartbeat" && exchange.reply?.errorCode === Code.NONE) {
      const { body, reply, sentMs } = exchange;
      this.#applyHeartbeat(exchange);
      const member = view.members.get(reply.memberId ?? body.memberId);
      if (!member || body.memberEpoch < 0) return;
      view.renew(member, "heartbeat", sentMs);
      this.#assign(member, reply.memberEpoch, reply.assignment && this.#byName(reply.assignment.topicPartitions));
    } else if (exchange.api === "JoinGroup" && exchange.reply?.errorCode === Code.NONE) {
      this.#applyJoin(exchange);
      const member = view.members.get(exchange.reply.memberId);
      if (member) this.#assign(member, exchange.reply.generationId, null);
    } else if (exchange.api === "SyncGroup" && exchange.reply?.errorCode === Code.NONE) {
      const member = view.members.get(exchange.body.memberId);
      if (member) view.renew(member, "sync", exchange.sentMs);
      if (member)
        this.#assign(member, member.epoch, tryDecodeAssignment(exchange.reply.assignment)?.partitions ?? null);
    } else if (exchange.api === "Heartbeat" && exchange.reply?.errorCode === Code.REBALANCE_IN_PROGRESS) {
      const member = view.members.get(exchange.body.memberId);
      if (member) member.askedMs ??= exchange.sentMs;
    }
  }

  /** Call this after the observations that came before the description. `quiet` means that no other may change the group. */
  described(quiet: boolean): void {
    const { later, members } = this.view;
    if (!later || !quiet) return;
    if (members.size > 0) this.#reach(later.assignmentEpoch);
    if (members.size > 0 && later.groupEpoch > Math.max(this.#groupEpoch, later.assignmentEpoch)) this.#raiseUnseen();
    this.#groupEpoch = later.groupEpoch;
    this.#awaitsTarget = members.size > 0 && later.groupEpoch > later.assignmentEpoch;
    this.reportState();
  }

  timersOf({ info, lastContactMs, askedMs }: KnownMember): ReturnType<Follower["timersOf"]> {
    return {
      "session-timeout": lastContactMs + info.sessionTimeoutMs,
      ...(askedMs !== null && { "rebalance-timeout": askedMs + info.rebalanceTimeoutMs }),
    };
  }

  remove(member: KnownMember, reason: keyof typeof REMOVAL_CAUSES): void {
    const { view } = this;
    view.remove(member, reason);
    const onlyClassic = [...view.members.values()].every(({ info }) => info.protocol === "classic");
    if (view.later?.protocol === "classic" && view.members.size > 0 && onlyClassic) {
      this.downgrade(REMOVAL_CAUSES[reason], member.info);
      return;
    }
    this.#raise(REMOVAL_CAUSES[reason], member.info);
    if (view.members.size === 0) this.#awaitsTarget = false;
  }

  load(): void {
    const { view } = this;
    const members = [...view.members.values()].filter(({ info }) => view.later?.members.has(info.memberId));
    for (const member of members) if (member.askedMs !== null) member.askedMs = view.ports.nowMs();
    view.load(members);
    this.reportState();
  }

  reportState(): void {
    const { view } = this;
    if (view.later?.assignmentEpoch === view.generation) this.#targets = view.later.members;
    const isReconciled = ({ info, epoch, assigned, revoking }: KnownMember): boolean =>
      epoch === view.generation &&
      revoking.length === 0 &&
      subtract(this.#targets.get(info.memberId)?.partitions ?? [], assigned).length === 0;
    if (view.members.size === 0) view.enter("Empty");
    else if (this.#awaitsTarget) view.enter("Assigning");
    else view.enter([...view.members.values()].every(isReconciled) ? "Stable" : "Reconciling");
  }

  #byName(set: TopicIdPartitions): TopicPartitions {
    const { topicNames } = this.view;
    return set.flatMap(({ topicId, partitions }) =>
      partitions.length > 0 ? { topic: topicNames.get(topicId) ?? topicId, partitions } : [],
    );
  }

  #applyHeartbeat(heartbeat: Heartbeat): void {
    const { view } = this;
    const { body, member: name } = heartbeat;
    const memberId = heartbeatingId(heartbeat, view);
    if (memberId === null || body.memberEpoch === MemberEpoch.LEAVE || this.#applied.has(heartbeat)) return;
    const known = view.members.get(memberId);
    if (!known && body.memberEpoch !== MemberEpoch.JOIN) return;
    this.#applied.add(heartbeat);
    if (known && body.memberEpoch === MemberEpoch.STATIC_LEAVE) {
      view.grant([Object.assign(known, { epoch: body.memberEpoch, revoking: [], askedMs: null })]);
      this.reportState();
      return;
    }
    const rebalanceTimeoutMs =
      body.rebalanceTimeoutMs < 0 ? (known?.info.rebalanceTimeoutMs ?? 0) : body.rebalanceTimeoutMs;
    const instanceId = body.instanceId ?? known?.info.instanceId ?? null;
    const sessionTimeoutMs = view.ports.consumerSessionTimeoutMs;
    const info = {
      member: name,
      memberId,
      instanceId,
      protocol: "consumer",
      sessionTimeoutMs,
      rebalanceTimeoutMs,
    } as const;
    const owned = body.topicPartitions && this.#byName(body.topicPartitions);
    this.#update(info, body.subscribedTopicNames, body.subscribedTopicRegex, owned);
  }

  #applyJoin(join: Join): void {
    const memberId = acceptedIdOf(join, this.view, []);
    if (memberId === null || this.#applied.has(join)) return;
    this.#applied.add(join);
    const subscription = subscriptionIn(join.body.protocols);
    const member = this.#update(infoOf(join, memberId), subscription?.topics ?? null, "", subscription?.owned ?? null);
    member.protocols = join.body.protocols;
    member.askedMs = null;
    this.view.renew(member, "join");
  }

  /** Applies what a member says about itself. A null stands for no change. */
  #update(
    info: GroupMemberInfo,
    topics: string[] | null,
    regex: string | null,
    owned: TopicPartitions | null,
  ): KnownMember {
    const { view } = this;
    const known = view.members.get(info.memberId);
    const holder = known ? undefined : view.withInstanceId(info.instanceId);
    if (holder) view.remove(holder, "replaced");
    const member = view.admit(info, holder);
    if (holder) view.grant([Object.assign(member, { epoch: MemberEpoch.JOIN })]);
    const before = member.subscription;
    member.subscription = { topics: topics?.toSorted() ?? before.topics, regex: regex ?? before.regex };
    if (member.subscription.regex !== before.regex) this.#newRegex = { by: info, atMs: view.ports.nowMs() };
    // New topics always raise the group epoch. A new regular expression does so at once only if Kafka knows it already.
    const regexRaised = member.subscription.regex !== before.regex && (view.later?.groupEpoch ?? 0) > this.#groupEpoch;
    if (regexRaised || String(before.topics) !== String(member.subscription.topics))
      this.#raise(known || holder ? "subscription-changed" : "member-joined", info);
    const stillOwned = owned ? countPartitions(member.revoking) - countPartitions(subtract(member.revoking, owned)) : 1;
    if (member.revoking.length > 0 && stillOwned === 0)
      view.grant([Object.assign(member, { revoking: [], askedMs: null })]);
    return member;
  }

  /** `assigned` is null if the reply has no assignment. */
  #assign(member: KnownMember, epoch: number, assigned: TopicPartitions | null): void {
    const { view } = this;
    const taken = assigned ? subtract(member.assigned, assigned) : [];
    // A classic member has already given up whatever its JoinGroup did not list as owned.
    const owned = member.info.protocol === "classic" ? (subscriptionIn(member.protocols)?.owned ?? []) : taken;
    const isChanged =
      epoch !== member.epoch || taken.length > 0 || subtract(assigned ?? [], member.assigned).length > 0;
    if (!isChanged) return;
    const isJoining = member.epoch === MemberEpoch.JOIN && member.assigned.length === 0;
    // Joins that arrive together may be answered in another order, each with the epoch that it raised.
    if (isJoining && epoch > Math.max(view.generation, this.#groupEpoch)) this.#raise("member-joined", member.info);
    // A member that must revoke keeps its epoch, so only the description shows the target that it was told to reach.
    this.#reach(taken.length > 0 ? Math.max(epoch, this.#latestTarget()) : epoch);
    // A new epoch is given only to a member that has nothing left to revoke.
    member.revoking =
      epoch === member.epoch
        ? union(subtract(member.revoking, assigned ?? []), subtract(taken, subtract(taken, owned)))
        : [];
    member.askedMs = member.revoking.length > 0 ? (member.askedMs ?? view.ports.nowMs()) : null;
    member.assigned = assigned ?? member.assigned;
    member.epoch = epoch;
    view.grant([member]);
    this.reportState();
  }

  /** The description's target, unless the request that led to it is still to be applied. */
  #latestTarget(): number {
    const described = this.view.later?.assignmentEpoch ?? 0;
    return this.#awaitsTarget ? Math.min(described, this.#groupEpoch) : described;
  }

  #raise(cause: Cause, by: GroupMemberInfo | null): void {
    const { view } = this;
    // Until the next target is computed, further changes belong to the same rebalance.
    if (!this.#awaitsTarget) view.trigger(cause, by);
    this.#awaitsTarget = true;
    this.#groupEpoch++;
    this.#partitionCount = this.#countPartitions();
    this.reportState();
  }

  /** The group epoch rose without a request or a removal. */
  #raiseUnseen(): void {
    const byRegex = [...this.view.members.values()].some(({ subscription }) => subscription.regex !== "");
    const grew = !byRegex && this.#countPartitions() > this.#partitionCount;
    const regex = this.#newRegex;
    if (regex && this.view.ports.nowMs() < regex.atMs + REGEX_RESOLVED_WITHIN_MS)
      this.#raise("subscription-changed", regex.by);
    else this.#raise(grew ? "partitions-added" : "unknown", null);
  }

  #countPartitions(): number {
    const { members, ports } = this.view;
    const topics = new Set([...members.values()].flatMap(({ subscription }) => subscription.topics));
    return sum(Array.from(topics, (topic) => ports.partitionCount(topic) ?? 0));
  }

  #reach(epoch: number): void {
    const { view } = this;
    // A new group starts at epoch 1 from Kafka 4.2 on, with a target that nobody computed.
    if (epoch <= view.generation || (!this.#awaitsTarget && epoch <= this.#groupEpoch)) return;
    if (!this.#awaitsTarget) this.#raiseUnseen();
    view.generation = epoch;
    this.#awaitsTarget = this.#groupEpoch > epoch;
    this.#groupEpoch = Math.max(this.#groupEpoch, epoch);
    this.#targets = new Map();
    view.ports.emit({
      type: "generation-reached",
      group: view.group,
      generation: epoch,
      members: view.members.size,
      leader: null,
      assignor: view.later?.assignor ?? null,
      waitedFor: null,
      absent: [],
    });
    view.enter(this.#awaitsTarget ? "Assigning" : "Reconciling");
  }
}
