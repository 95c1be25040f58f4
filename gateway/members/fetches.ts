// A lab member's fetch session, served from the partitions' leaders.
import { setTimeout as sleep } from "node:timers/promises";
import type { Address } from "../../ipc/child.ts";
import { Code } from "../../protocol/errors.ts";
import { FetchEpoch, type FetchedPartition, type RequestBody } from "../../protocol/messages.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import { fetchedBatches } from "../../protocol/wire/fetched-batches.ts";
import { groupBy, sum } from "../../util/collections.ts";
import { ConnectionLost, formatAddress } from "../client/broker-connection.ts";
import { byTopic, FROM_LEADER_ONLY, isRetriable, type KafkaClient, TryAgain } from "../client/kafka-client.ts";
import type { RunNames } from "../client/run-names.ts";

/** The Java client's `retry.backoff.ms` and `fetch.max.bytes`. */
const RETRY_BACKOFF_MS = 100;
const FETCH_MAX_BYTES = 50 * 2 ** 20;
/** A fetch is not sent again for so short a rest of its wait. */
const LEAST_WAIT_MS = 5;

interface SessionPartition {
  /** The cluster's name. */
  topic: string;
  partition: number;
  fetchOffset: number;
  partitionMaxBytes: number;
  /** What a leader has sent and the member has not got yet. */
  fetched: (FetchedPartition & { bytes: number }) | null;
}

/**
 * The member has one fetch at a time, and a real client one for each broker. So the member is answered as soon as any
 * leader has records, and what the others send later waits here for its next fetch.
 */
export class Fetches {
  #session = new PartitionTable<SessionPartition>();
  /** By the leader's address. */
  readonly #inFlight = new Map<string, Promise<void>>();
  readonly #leaders = new PartitionTable<Address | undefined>();
  #leadersAreStale = true;

  /** `kafka` has this link's own connections. `directory` is for metadata, which must not wait behind a fetch. */
  constructor(
    private readonly kafka: KafkaClient,
    private readonly directory: KafkaClient,
    private readonly names: RunNames,
  ) {}

  /** `bytes` is the size of the batches behind the ranges. Rejects with `ConnectionLost` if no broker can be reached. */
  async fetch(
    { maxWaitMs, minBytes = 1, sessionEpoch, topics }: RequestBody<"Fetch">,
    clientId: string,
  ): Promise<{ responses: FetchedPartition[]; bytes: number }> {
    const deadlineMs = performance.now() + maxWaitMs;
    if (sessionEpoch !== FetchEpoch.INCREMENTAL) this.#session = new PartitionTable();
    for (const { topic: name, partitions } of topics) {
      const topic = this.names.onKafka(name);
      for (const each of partitions) this.#session.set(topic, each.partition, { topic, ...each, fetched: null });
    }
    const entries = this.#session.values();
    const hasRecords = (): boolean => entries.some(({ fetched }) => fetched);
    for (let waitMs = maxWaitMs; !hasRecords(); ) {
      await this.#findLeaders(entries);
      this.#fetchFromIdleLeaders(entries, { maxWaitMs: Math.ceil(waitMs), minBytes }, clientId);
      // A partition without a leader is tried again after a while.
      await Promise.race(this.#inFlight.size > 0 ? this.#inFlight.values() : [sleep(RETRY_BACKOFF_MS)]);
      waitMs = deadlineMs - performance.now();
      if (waitMs < LEAST_WAIT_MS) break;
    }
    const ready = entries.flatMap((entry) => entry.fetched ?? []);
    for (const entry of entries) entry.fetched = null;
    return { responses: ready.map(({ bytes, ...range }) => range), bytes: sum(ready.map(({ bytes }) => bytes)) };
  }

  async #findLeaders(entries: SessionPartition[]): Promise<void> {
    if (!this.#leadersAreStale && entries.every(({ topic, partition }) => this.#leaders.get(topic, partition))) return;
    try {
      const { brokers, topics } = await this.directory.metadata([...new Set(entries.map(({ topic }) => topic))]);
      const addresses = new Map(brokers.map(({ nodeId, host, port }) => [nodeId, { host, port }]));
      for (const { name, partitions } of topics) {
        for (const { partitionIndex, leaderId } of partitions)
          this.#leaders.set(name ?? "", partitionIndex, addresses.get(leaderId));
      }
      this.#leadersAreStale = false;
    } catch (error) {
      if (!(error instanceof TryAgain)) throw error;
    }
  }

  #fetchFromIdleLeaders(
    entries: SessionPartition[],
    wait: { maxWaitMs: number; minBytes: number },
    clientId: string,
  ): void {
    const leaderOf = ({ topic, partition }: SessionPartition): Address | undefined =>
      this.#leaders.get(topic, partition);
    const shares = groupBy(entries.filter(leaderOf), (entry) => formatAddress(leaderOf(entry) as Address));
    for (const [key, share] of shares) {
      if (this.#inFlight.has(key)) continue;
      const leader = leaderOf(share[0] as SessionPartition) as Address;
      const done = this.#fetchFrom(leader, share, wait, clientId).then(async (succeeded) => {
        this.#leadersAreStale ||= !succeeded;
        if (!succeeded && !share.some(({ fetched }) => fetched)) await sleep(RETRY_BACKOFF_MS);
        this.#inFlight.delete(key);
      });
      this.#inFlight.set(key, done);
    }
  }

  /** Resolves to false if the broker is gone, or no longer leads one of the partitions. */
  async #fetchFrom(
    leader: Address,
    share: SessionPartition[],
    wait: { maxWaitMs: number; minBytes: number },
    clientId: string,
  ): Promise<boolean> {
    const asked = new PartitionTable<SessionPartition>();
    for (const entry of share) asked.set(entry.topic, entry.partition, entry);
    const topics = byTopic(share, (entry) => entry).map(({ name: topic, partitions }) => ({ topic, partitions }));
    try {
      const broker = await this.kafka.connectionTo(leader);
      const request = { ...wait, maxBytes: FETCH_MAX_BYTES, topics };
      const { responses } = await broker.send("Fetch", request, { ...FROM_LEADER_ONLY, clientId });
      let succeeded = true;
      for (const { topic, partitions } of responses) {
        for (const { partitionIndex, errorCode, records } of partitions) {
          const entry = asked.get(topic, partitionIndex);
          if (isRetriable(errorCode)) succeeded = false;
          if (!entry || isRetriable(errorCode)) continue;
          const { fetchOffset } = entry;
          const nextOffset = (records && [...fetchedBatches(records)].at(-1)?.nextOffset) ?? fetchOffset;
          if (errorCode === Code.NONE && nextOffset === fetchOffset) continue;
          const range = { topic: this.names.inScenario(topic), partitionIndex, errorCode, fetchOffset, nextOffset };
          entry.fetched = { ...range, bytes: records?.length ?? 0 };
        }
      }
      return succeeded;
    } catch (error) {
      if (!(error instanceof ConnectionLost)) throw error;
      return false;
    }
  }
}
