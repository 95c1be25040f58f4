import type { MemberSpec } from "../../model/control.ts";
import { Deadline } from "../../ports/deadline.ts";
import type { Clock } from "../../ports/ports.ts";
import type { TopicMetadata } from "../../protocol/messages.ts";
import type { CoordinatorClient } from "./coordinator-client.ts";

export type PartitionCounts = Map<string, number>;

function countsOf(topics: TopicMetadata[]): PartitionCounts {
  return new Map(topics.map(({ name, partitions }) => [name ?? "", partitions.length]));
}

/** The client's view of the topics, which can be up to `metadata.max.age.ms` old. */
export class MetadataCache {
  topics: TopicMetadata[] = [];
  readonly #expiry: Deadline;

  /**
   * `owner.blocked` is true while a request would wait behind a JoinGroup or SyncGroup. The refresh is then put off.
   * The Java client would use another connection.
   */
  constructor(
    private readonly spec: MemberSpec,
    clock: Clock,
    private readonly coordinator: CoordinatorClient,
    private readonly owner: { blocked(): boolean; refreshed(): void },
  ) {
    this.#expiry = new Deadline(clock, () => {
      if (owner.blocked()) this.#expiry.setAfter(Math.max(1, spec.settings["retry.backoff.ms"]));
      else if (coordinator.known) this.refresh();
    });
  }

  /** Call this whenever the coordinator is found too, because the Java client refreshes after a lost connection. */
  refresh(done?: (counts: PartitionCounts | null) => void): void {
    const { settings } = this.spec;
    this.coordinator.broker.send("Metadata", { topics: null }, (reply) => {
      if (!reply) return done?.(null);
      this.topics = reply.topics;
      this.#expiry.setAfter(Math.max(settings["metadata.max.age.ms"], settings["retry.backoff.ms"]));
      this.owner.refreshed();
      done?.(this.partitionCounts());
    });
  }

  /** Fetches the partition counts, and leaves the cache as it is. `done` gets null if the connection is lost. */
  lookUp(done: (counts: PartitionCounts | null) => void): void {
    this.coordinator.broker.send("Metadata", { topics: null }, (reply) => done(reply && countsOf(reply.topics)));
  }

  partitionCounts(): PartitionCounts {
    return countsOf(this.topics);
  }
}
