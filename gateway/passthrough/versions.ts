// Which requests the gateway reads, which pass unread, and which versions it lets a client choose.
import { KAFKA_APIS, type KafkaApi, type WireReplyBody } from "../../protocol/wire/apis.ts";
import type { ApiTable } from "../../protocol/wire/fields.ts";
import { apiOfKey, highestKnownVersion } from "../../protocol/wire/frames.ts";

/**
 * These APIs change nothing, and their replies hold no broker's address, so they pass unread in any version. A request
 * that is neither listed here nor in a field table never reaches the cluster.
 */
export const UNREAD_APIS = {
  ListOffsets: 2,
  DescribeGroups: 15,
  OffsetForLeaderEpoch: 23,
  DescribeAcls: 29,
  DescribeConfigs: 32,
  DescribeLogDirs: 35,
  DescribeDelegationToken: 41,
  ListPartitionReassignments: 46,
  DescribeClientQuotas: 48,
  DescribeUserScramCredentials: 50,
  DescribeQuorum: 55,
  DescribeProducers: 61,
  DescribeTransactions: 65,
  ConsumerGroupDescribe: 69,
  GetTelemetrySubscriptions: 71,
  PushTelemetry: 72,
  ListConfigResources: 74,
  DescribeTopicPartitions: 75,
  ShareGroupDescribe: 77,
  StreamsGroupDescribe: 89,
  DescribeShareGroupOffsets: 90,
};

/** Later versions list the controllers' addresses, to which no proxy leads. */
const LAST_DESCRIBE_QUORUM = 1;

const unreadNames = new Map(Object.entries(UNREAD_APIS).map(([name, key]) => [key, name]));

/** Returns the API's name if this request passes unread. */
export function unreadApi(key: number, version: number): string | undefined {
  return key === UNREAD_APIS.DescribeQuorum && version > LAST_DESCRIBE_QUORUM ? undefined : unreadNames.get(key);
}

type VersionRange = WireReplyBody<"ApiVersions">["apiKeys"][number];

function rangeOf(api: KafkaApi): [min: number, max: number] {
  const table: ApiTable = KAFKA_APIS[api];
  return [table.advertisedFrom ?? table.versions[0], highestKnownVersion(api)];
}

function passingRange(apiKey: number): [min: number, max: number] {
  if (unreadNames.has(apiKey)) return [0, apiKey === UNREAD_APIS.DescribeQuorum ? LAST_DESCRIBE_QUORUM : Infinity];
  const api = apiOfKey(apiKey);
  return api ? rangeOf(api) : [0, -1];
}

/** Narrows a broker's versions to those that pass. A client treats an API that is left out as one that the broker lacks. */
export function passingVersions(offered: VersionRange[]): VersionRange[] {
  return offered.flatMap((range) => {
    const [min, max] = passingRange(range.apiKey);
    const [minVersion, maxVersion] = [Math.max(min, range.minVersion), Math.min(max, range.maxVersion)];
    return minVersion <= maxVersion ? { ...range, minVersion, maxVersion } : [];
  });
}

/**
 * A client sends its newest ApiVersions before it knows the broker's. From version 5 it names the node that it expects,
 * and a broker would not recognise the id that it has on the coordinator link. This range makes the client ask again.
 */
export const API_VERSIONS_RANGE: VersionRange = {
  apiKey: KAFKA_APIS.ApiVersions.key,
  minVersion: 0,
  maxVersion: highestKnownVersion("ApiVersions"),
};
