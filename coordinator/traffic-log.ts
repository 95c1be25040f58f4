import type { CoordinatorReport } from "../model/control.ts";
import type { CoordinatorEvent, EventOf } from "../model/events.ts";
import type { Clock } from "../ports/ports.ts";
import { type ErrorCode, errorName } from "../protocol/errors.ts";
import type { RequestOf } from "../protocol/messages.ts";

/** The Java client truncates the reasons that it sends to this length. */
const MAX_REASON_CHARS = 255;

interface GroupCommits {
  commits: number;
  /** For each member, the generation of its last commit that was logged as a `commit-accepted` event. */
  logged: Map<string, number>;
}

type GroupRequest = { api: EventOf<"exchange">["api"]; member: string; body: { groupId: string } };
type ExchangeResult = { memberId: string; generation: number | null; errorCode: ErrorCode; reason?: string | null };

function exchangeOf({ api, member, body }: GroupRequest, result: ExchangeResult, receivedMs: number): CoordinatorEvent {
  const { memberId, generation, errorCode, reason } = result;
  const error = errorName(errorCode);
  const event = {
    type: "exchange",
    group: body.groupId,
    member,
    memberId,
    api,
    receivedMs,
    generation,
    error,
  } as const;
  return reason ? { ...event, reason: reason.slice(0, MAX_REASON_CHARS) } : event;
}

/** Turns a coordinator's traffic into events. Routine requests are only counted, and the rest are logged. */
export class TrafficLog {
  readonly #commitsByGroup = new Map<string, GroupCommits>();

  constructor(
    protected readonly clock: Pick<Clock, "nowMs">,
    protected readonly report: (report: CoordinatorReport) => void,
  ) {}

  readonly emit = (event: CoordinatorEvent): void => {
    // After any event that could fence a member, log its next commit, so that the analysis can check it.
    if (event.type === "group-state" && event.protocol === "classic")
      this.#commitsByGroup.get(event.group)?.logged.clear();
    if (event.type === "member-removed") this.#commitsByGroup.get(event.group)?.logged.delete(event.memberId);
    if (event.type === "granted") {
      for (const { memberId } of event.grants) this.#commitsByGroup.get(event.group)?.logged.delete(memberId);
    }
    this.report(event);
  };

  exchange(request: GroupRequest, result: ExchangeResult, receivedMs = this.clock.nowMs()): void {
    this.report(exchangeOf(request, result, receivedMs));
  }

  commitAccepted({ member, body }: Pick<RequestOf<"OffsetCommit">, "member" | "body">, count = 1): void {
    const { groupId: group, memberId, generationIdOrMemberEpoch: generation } = body;
    let counted = this.#commitsByGroup.get(group);
    if (!counted) {
      counted = { commits: 0, logged: new Map() };
      this.#commitsByGroup.set(group, counted);
    }
    counted.commits += count;
    if (counted.logged.get(memberId) === generation) return;
    counted.logged.set(memberId, generation);
    const partitions = body.topics.map((topic) => ({
      topic: topic.name,
      partitions: topic.partitions.map(({ partitionIndex }) => partitionIndex),
    }));
    this.report({ type: "commit-accepted", group, member, memberId, generation, partitions });
  }

  /** How many commits the group had accepted since the last call. */
  takeCommitCount(group: string): number {
    const counted = this.#commitsByGroup.get(group);
    const commits = counted?.commits ?? 0;
    if (counted) counted.commits = 0;
    return commits;
  }
}
