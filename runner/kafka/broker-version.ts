// A broker does not say which release it is. It lists the features that it supports, and the release follows from those.
import type { BrokerConnection } from "../../gateway/client/broker-connection.ts";
import { Reader } from "../../protocol/wire/bytes.ts";

const FEATURES_SINCE_VERSION = 3;
const SUPPORTED_FEATURES_TAG = 0;
const FINALIZED_FEATURES_TAG = 2;

/** The highest `metadata.version` that each release supports, from Kafka's `MetadataVersion`. */
const RELEASES: [highestLevel: number, release: string][] = [
  [7, "3.3"],
  [8, "3.4"],
  [11, "3.5"],
  [14, "3.6"],
  [19, "3.7"],
  [20, "3.8"],
  [21, "3.9"],
  [25, "4.0"],
  [27, "4.1"],
  [29, "4.2"],
  [30, "4.3"],
  [33, "4.4"],
];

/** Each feature's highest level, by its name. */
interface Features {
  supported: Map<string, number>;
  /** The levels that are switched on in the cluster. */
  finalized: Map<string, number>;
}

function readLevels(field: Buffer): Map<string, number> {
  const reader = new Reader(field);
  const levels = new Map<string, number>();
  for (let count = reader.count(true); count > 0; count--) {
    levels.set(reader.string(true) ?? "", Math.max(reader.int16(), reader.int16()));
    reader.skipTaggedFields();
  }
  return levels;
}

/** The features are tagged fields of the ApiVersions reply, which the field tables skip. */
export async function readFeatures(connection: BrokerConnection, timeoutMs: number): Promise<Features> {
  const features: Features = { supported: new Map(), finalized: new Map() };
  if (connection.versionOf("ApiVersions", FEATURES_SINCE_VERSION) !== FEATURES_SINCE_VERSION) return features;
  const body = { clientSoftwareName: "rebalance-lab", clientSoftwareVersion: "1" };
  const { frame } = await connection.exchange("ApiVersions", FEATURES_SINCE_VERSION, body, { timeoutMs });
  const reader = new Reader(frame);
  // Skip the correlation id and the error code, each API's key and versions, and the throttle time.
  reader.skip(6);
  for (let count = reader.count(true); count > 0; count--) {
    reader.skip(6);
    reader.skipTaggedFields();
  }
  reader.skip(4);
  for (let count = reader.varint(); count > 0; count--) {
    const tag = reader.varint();
    const field = reader.raw(reader.varint());
    if (tag === SUPPORTED_FEATURES_TAG) features.supported = readLevels(field);
    if (tag === FINALIZED_FEATURES_TAG) features.finalized = readLevels(field);
  }
  return features;
}

/** Such as `4.4`, or null if the broker gives no sign of it, as a cluster on ZooKeeper does not. */
export function releaseOf({ supported }: Features): string | null {
  const level = supported.get("metadata.version");
  if (level === undefined) return null;
  return RELEASES.find(([highestLevel]) => level <= highestLevel)?.[1] ?? `newer than ${RELEASES.at(-1)?.[1]}`;
}
