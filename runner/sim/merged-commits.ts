import { firstError, type Identity } from "../../member/group/committer.ts";
import type { CommitFailure, OffsetRange } from "../../model/events.ts";
import type { VirtualClock } from "../../netsim/virtual-clock.ts";
import { BASE_DELAY_MS } from "../../netsim/virtual-network.ts";
import type { LinkListener } from "../../ports/ports.ts";
import { Code } from "../../protocol/errors.ts";
import type { Reply, ReplyBody, Request, RequestOf, TopicOffsets } from "../../protocol/messages.ts";
import { LabFailure } from "../../util/failures.ts";
import { type DialBroker, WatchedLink } from "./watched-link.ts";

export const ROUND_TRIP_MS = 2 * BASE_DELAY_MS;

/** The reply's time is summed as the network sums it, so that both give the same floating-point number. */
export function replyTimeMs(sentMs: number): number {
  return sentMs + BASE_DELAY_MS + BASE_DELAY_MS;
}

/**
 * A coordinator link. Once a commit has been accepted, the next ones will be too, until something changes in a group.
 * A deferred member therefore collects its commits here, and the coordinator handles them as one.
 */
export class MergedCommits extends WatchedLink {
  /** When the last of the collected commits was sent. */
  lastSentMs = 0;
  /** The last commit, if it was accepted. */
  #accepted: RequestOf<"OffsetCommit"> | null = null;
  /** `groupChanges` when each unanswered commit was sent, and when the accepted one was. */
  readonly #changesAtSend: number[] = [];
  #changesAtAccepted = -1;
  #offsets: TopicOffsets[] = [];
  #count = 0;

  constructor(
    client: LinkListener<Reply>,
    dial: DialBroker,
    private readonly clock: VirtualClock,
    private readonly deferrals: { readonly groupChanges: number },
  ) {
    super(client, dial);
  }

  /** Whether a commit with this identity is certain to be accepted. */
  accepts(identity: Identity | CommitFailure): boolean {
    const body = this.#accepted?.body;
    if (!body || typeof identity === "string" || this.#changesAtAccepted !== this.deferrals.groupChanges) return false;
    return (
      identity.memberId === body.memberId &&
      identity.generation === body.generationIdOrMemberEpoch &&
      this.connection.isClear &&
      this.unanswered.every(({ api }) => api === "OffsetCommit" || api === "Heartbeat")
    );
  }

  /** Makes the member send an ordinary commit, which lists all of its positions, before any is collected again. */
  forgetAccepted(): void {
    this.#accepted = null;
    this.#changesAtSend.fill(-1);
  }

  /** Sets the offset that the collected commits leave in this partition. */
  setOffset({ topic, partition }: OffsetRange, committedOffset: number): void {
    const offsets = this.#offsets;
    const last = offsets[offsets.length - 1];
    const position = { partitionIndex: partition, committedOffset };
    if (last?.name !== topic) offsets.push({ name: topic, partitions: [position] });
    else if (last.partitions.at(-1)?.partitionIndex !== partition) last.partitions.push(position);
    else last.partitions[last.partitions.length - 1] = position;
  }

  collect(count: number, lastSentMs: number): void {
    this.#count += count;
    this.lastSentMs = lastSentMs;
  }

  /** Has the coordinator handle the collected commits, at the time at which the last one arrived. Returns their number. */
  flush(): number {
    const count = this.#count;
    if (count === 0) return 0;
    const { api, body, clientId, member } = this.#accepted as RequestOf<"OffsetCommit">;
    const request = { api, body: { ...body, topics: this.#offsets }, clientId, member };
    this.#offsets = [];
    this.#count = 0;
    const reply = this.clock.asOf(this.lastSentMs + BASE_DELAY_MS, () =>
      this.broker.coordinator.commit(request, count),
    );
    if (firstError(reply) !== Code.NONE) throw new LabFailure(`The simulation skipped a refused commit of ${member}.`);
    return count;
  }

  override send(request: Request): void {
    const { clock } = this;
    if (request.api === "OffsetCommit") this.#changesAtSend.push(this.deferrals.groupChanges);
    const sentMs = clock.nowMs();
    if (sentMs === clock.presentMs) {
      super.send(request);
      return;
    }
    // Only a commit whose reply is still to come is sent from the past.
    if (request.api !== "OffsetCommit" || replyTimeMs(sentMs) < clock.presentMs)
      throw new LabFailure(`The simulation sent a ${request.api} request of ${request.member} too late.`);
    this.unanswered.push(request);
    this.connection.arriveAtBroker(request, sentMs + BASE_DELAY_MS);
  }

  override message(reply: Reply): void {
    const request = this.unanswered[0];
    if (request?.api === "OffsetCommit") {
      this.#accepted = firstError(reply as ReplyBody<"OffsetCommit">) === Code.NONE ? request : null;
      this.#changesAtAccepted = this.#changesAtSend.shift() as number;
    }
    // The coordinator logs the first commit after each new assignment.
    if (request?.api === "ConsumerGroupHeartbeat" && (reply as ReplyBody<"ConsumerGroupHeartbeat">).assignment)
      this.forgetAccepted();
    super.message(reply);
  }
}
