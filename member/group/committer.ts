import { CLIENTS } from "../../model/clients.ts";
import type { MemberSpec } from "../../model/control.ts";
import type { CommitFailure } from "../../model/events.ts";
import { Deadline } from "../../ports/deadline.ts";
import { Code, coordinatorMoved, type ErrorCode } from "../../protocol/errors.ts";
import type { ReplyBody, TopicOffsets } from "../../protocol/messages.ts";
import { backoffMs, type ThreadPorts } from "../broker-client.ts";
import type { CoordinatorClient } from "./coordinator-client.ts";

export interface Identity {
  memberId: string;
  /** The generation, or the member epoch. */
  generation: number;
}

/** Null is success; `retriable` means that the coordinator was not reached, or is still loading. */
export type CommitOutcome = CommitFailure | "retriable" | null;

/** The rules for commits that differ between the group protocols. */
export interface CommitRules {
  /** The identity to commit with, or the exception with which the client refuses to send the commit. */
  commitIdentity(): Identity | CommitFailure;
  commitRefused(errorCode: ErrorCode, sent: Identity): Exclude<CommitOutcome, null>;
}

export function firstError({ topics }: ReplyBody<"OffsetCommit">): ErrorCode {
  for (const { partitions } of topics)
    for (const { errorCode } of partitions) if (errorCode !== Code.NONE) return errorCode;
  return Code.NONE;
}

interface SyncCommit {
  offsets: TopicOffsets[];
  attempts: number;
  /** How many of the attempts met a coordinator that was loading. */
  whileLoading: number;
  done(failure: CommitFailure | null): void;
}

export class Committer {
  readonly #syncTimeout: Deadline;
  /** The synchronous commit in progress. The application waits for it, so there is at most one. */
  #sync: SyncCommit | null = null;

  constructor(
    private readonly spec: MemberSpec,
    private readonly ports: ThreadPorts,
    private readonly coordinator: CoordinatorClient,
    private readonly rules: CommitRules,
  ) {
    this.#syncTimeout = new Deadline(ports.clock, () => this.#giveUp("TimeoutException"));
  }

  /** Sends the commit once, without retrying. */
  send(offsets: TopicOffsets[], done: (outcome: CommitOutcome, errorCode?: ErrorCode) => void): void {
    const { clock, report } = this.ports;
    const { settings } = this.spec;
    const identity = this.rules.commitIdentity();
    if (offsets.length === 0) {
      done(null);
    } else if (!this.coordinator.known) {
      done("retriable");
    } else if (typeof identity === "string") {
      report({ type: "commit-failed", exception: identity, local: true });
      done(identity);
    } else {
      const sentMs = clock.nowMs();
      const body = {
        groupId: settings["group.id"],
        memberId: identity.memberId,
        groupInstanceId: settings["group.instance.id"],
        generationIdOrMemberEpoch: identity.generation,
        topics: offsets,
      };
      this.coordinator.broker.send("OffsetCommit", body, (reply) => {
        if (!reply) return done("retriable");
        report({ type: "commit-answered", rttMs: clock.nowMs() - sentMs });
        const errorCode = firstError(reply);
        const moved = coordinatorMoved(errorCode);
        if (moved) this.coordinator.broker.disconnect("coordinator-moved", errorCode);
        const rejoins = errorCode === Code.NOT_COORDINATOR && CLIENTS[this.spec.client].rejoinsWhenCoordinatorMoves;
        if (rejoins) report({ type: "commit-failed", exception: "RebalanceInProgressException", local: false });
        if (rejoins) return done("RebalanceInProgressException");
        if (moved || errorCode === Code.COORDINATOR_LOAD_IN_PROGRESS) return done("retriable", errorCode);
        const outcome = errorCode === Code.NONE ? null : this.rules.commitRefused(errorCode, identity);
        if (outcome !== null && outcome !== "retriable")
          report({ type: "commit-failed", exception: outcome, local: false });
        done(outcome);
      });
    }
  }

  /** Retries until the coordinator has answered or `timeoutMs` has passed. */
  sendSync(offsets: TopicOffsets[], timeoutMs: number, done: (failure: CommitFailure | null) => void): void {
    this.#sync = { offsets, attempts: 0, whileLoading: 0, done };
    this.#syncTimeout.setAfter(timeoutMs);
    this.#attempt(this.#sync);
  }

  #attempt(sync: SyncCommit): void {
    if (this.#sync !== sync) return;
    if (!this.coordinator.known) this.coordinator.whenKnown(() => this.#attempt(sync));
    else this.send(sync.offsets, (outcome, errorCode) => this.#attempted(sync, outcome, errorCode));
  }

  #attempted(sync: SyncCommit, outcome: CommitOutcome, errorCode?: ErrorCode): void {
    if (this.#sync !== sync) return;
    if (errorCode === Code.COORDINATOR_LOAD_IN_PROGRESS) sync.whileLoading++;
    if (outcome !== "retriable") this.#endSync(outcome);
    else if (sync.whileLoading <= CLIENTS[this.spec.client].commitRetriesWhileLoading) this.#retryLater(sync);
    else this.#giveUp("RetriableCommitFailedException");
  }

  #giveUp(exception: CommitFailure): void {
    this.ports.report({ type: "commit-failed", exception, local: false });
    this.#endSync(exception);
  }

  #retryLater(sync: SyncCommit): void {
    const { clock } = this.ports;
    const { settings } = this.spec;
    const { random } = this.coordinator.broker;
    const waitMs = backoffMs(settings["retry.backoff.ms"], settings["retry.backoff.max.ms"], sync.attempts++, random);
    clock.at(clock.nowMs() + waitMs, () => this.#attempt(sync));
  }

  #endSync(failure: CommitFailure | null): void {
    const sync = this.#sync;
    this.#sync = null;
    this.#syncTimeout.set(Infinity);
    sync?.done(failure);
  }
}
