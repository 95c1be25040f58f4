// Logs the replies that the lab's coordinator would log, and counts the commits.
import { TrafficLog } from "../../coordinator/traffic-log.ts";
import type { CoordinatorReport } from "../../model/control.ts";
import type { CoordinatorEvent } from "../../model/events.ts";
import { Code } from "../../protocol/errors.ts";
import type { RunNames } from "../client/run-names.ts";
import { type Exchange, type ExchangeOf, errorOf, groupOf, isRoutine, leaversOf, senderOf } from "./exchange.ts";

type Commit = ExchangeOf<"OffsetCommit"> | ExchangeOf<"TxnOffsetCommit">;

/** The generation or member epoch that an exchange is logged with. */
function generationOf(exchange: Exchange): number | null {
  switch (exchange.api) {
    case "JoinGroup":
      return exchange.reply && exchange.reply.generationId >= 0 ? exchange.reply.generationId : null;
    case "SyncGroup":
    case "Heartbeat":
      return exchange.body.generationId;
    case "ConsumerGroupHeartbeat":
      return exchange.body.memberEpoch;
    case "OffsetCommit":
    case "TxnOffsetCommit":
      return exchange.body.generationIdOrMemberEpoch;
    case "OffsetFetch":
      return exchange.body.groups[0]?.memberId ? exchange.body.groups[0].memberEpoch : null;
    default:
      return null;
  }
}

export class ExchangeLog {
  readonly #traffic: TrafficLog;
  #atMs = 0;

  constructor(
    private readonly names: RunNames,
    report: (report: CoordinatorReport, atMs: number) => void,
  ) {
    this.#traffic = new TrafficLog({ nowMs: () => this.#atMs }, (body) => report(body, this.#atMs));
  }

  emit(event: CoordinatorEvent, atMs: number): void {
    this.#atMs = atMs;
    this.#traffic.emit(event);
  }

  /** An EndTxn comes with the offsets that its transaction commits. */
  log(exchange: Exchange, atMs: number): void {
    this.#atMs = atMs;
    const errorCode = errorOf(exchange);
    if (exchange.api === "EndTxn") {
      if (errorCode === Code.NONE && exchange.body.committed) for (const each of exchange.commits) this.#accepted(each);
    } else if (exchange.api === "OffsetCommit" && errorCode === Code.NONE) {
      this.#accepted(exchange);
    } else if (errorCode !== null && !isRoutine(exchange)) {
      const request = { ...exchange, body: { groupId: this.names.inScenario(groupOf(exchange)) } };
      const given =
        exchange.api === "JoinGroup" || exchange.api === "ConsumerGroupHeartbeat" ? exchange.reply?.memberId : "";
      const results =
        exchange.api === "LeaveGroup" ? leaversOf(exchange) : [{ memberId: given || senderOf(exchange), errorCode }];
      for (const result of results) {
        const logged = { ...result, errorCode: result.errorCode ?? errorCode, generation: generationOf(exchange) };
        this.#traffic.exchange(request, logged, exchange.sentMs);
      }
    }
  }

  /** How many commits the group had accepted since the last call. `group` is the scenario's name. */
  takeCommitCount(group: string): number {
    return this.#traffic.takeCommitCount(group);
  }

  #accepted({ member, body }: Commit): void {
    const { names } = this;
    const topics = body.topics.map(({ name, partitions }) => ({ name: names.inScenario(name), partitions }));
    this.#traffic.commitAccepted({ member, body: { ...body, groupId: names.inScenario(body.groupId), topics } });
  }
}
