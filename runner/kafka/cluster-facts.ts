// Reads what the lab must know of a real cluster before it plays there. Nothing here changes the cluster.
import {
  type BrokerConnection,
  ConnectionLost,
  formatAddress,
  ListenerUsesTls,
} from "../../gateway/client/broker-connection.ts";
import { KafkaClient } from "../../gateway/client/kafka-client.ts";
import type { Address } from "../../ipc/child.ts";
import { Code, errorName } from "../../protocol/errors.ts";
import { BROKER_DEFAULTS, type BrokerSettings } from "../../protocol/settings.ts";
import { BadInput, LabFailure } from "../../util/failures.ts";
import { readFeatures, releaseOf } from "./broker-version.ts";

export const CLIENT_ID = "rebalance-lab";
const TIMEOUT_MS = 10_000;
const BROKER_RESOURCE = 4;
const PLAINTEXT_ONLY = "--kafka is for test clusters, and needs a PLAINTEXT listener";

export interface ClusterFacts {
  /** Null if the brokers give no sign of it. */
  version: string | null;
  clusterId: string | null;
  hasConsumerProtocol: boolean;
  /** Each broker's group settings, by its node id. */
  settings: Map<number, BrokerSettings>;
}

/** A listener with SASL answers ApiVersions like any other, and closes the connection on every other request. */
async function wantsSasl(connection: BrokerConnection): Promise<boolean> {
  if (connection.versionOf("SaslHandshake") === null) return false;
  const { errorCode } = await connection.send("SaslHandshake", {}, { timeoutMs: TIMEOUT_MS });
  return errorCode === Code.UNSUPPORTED_SASL_MECHANISM;
}

/** Asks for the cluster's brokers, or says in one line why that fails. */
async function firstMetadata(kafka: KafkaClient, bootstrap: Address[]): Promise<{ clusterId: string | null }> {
  const cluster = bootstrap.map(formatAddress).join(",");
  try {
    return await kafka.metadata([]);
  } catch (error) {
    if (error instanceof LabFailure) throw error;
    if (error instanceof ListenerUsesTls) throw new BadInput(`The listener at ${cluster} uses TLS. ${PLAINTEXT_ONLY}.`);
    const isSasl = await kafka
      .anyConnection()
      .then(wantsSasl, () => false)
      .catch(() => false);
    if (isSasl) throw new BadInput(`The listener at ${cluster} asks for SASL. ${PLAINTEXT_ONLY}.`);
    throw new LabFailure(`The Kafka cluster at ${cluster} is not available (${(error as Error).message}).`);
  }
}

function parseSetting(text: string, standard: BrokerSettings[keyof BrokerSettings]): unknown {
  if (typeof standard === "number") return Number(text);
  if (!Array.isArray(standard)) return text.toLowerCase();
  // Kafka 3 names its own assignors by their classes.
  const shortName = (name: string): string => /\.(Uniform|Range)Assignor$/.exec(name)?.[1]?.toLowerCase() ?? name;
  return text.split(",").map((name) => shortName(name.trim()));
}

function settingsFrom(configs: Map<string, string | null>): BrokerSettings {
  // Before Kafka 4.3, a broker has no such interval, and assigns at once.
  const settings = { ...structuredClone(BROKER_DEFAULTS), "group.consumer.assignment.interval.ms": 0 };
  for (const [key, standard] of Object.entries(BROKER_DEFAULTS)) {
    const text = configs.get(key);
    if (text) Object.assign(settings, { [key]: parseSetting(text, standard) });
  }
  return settings;
}

async function readConfigs(kafka: KafkaClient, nodeId: number, address: Address): Promise<Map<string, string | null>> {
  const resources = [{ resourceType: BROKER_RESOURCE, resourceName: String(nodeId), configurationKeys: null }];
  const { results } = await kafka.sendTo(address, "DescribeConfigs", { resources }).catch((error) => {
    if (!(error instanceof ConnectionLost)) throw error;
    throw new LabFailure(
      `The Kafka cluster gives ${formatAddress(address)} as the address of broker ${nodeId}, which the lab cannot reach (${error.message}). Check its advertised.listeners.`,
    );
  });
  const { errorCode = Code.UNKNOWN_SERVER_ERROR, configs = [] } = results[0] ?? {};
  if (errorCode !== Code.NONE)
    throw new LabFailure(`Broker ${nodeId} does not let the lab read its settings: ${errorName(errorCode)}.`);
  return new Map(configs.map(({ name, value }) => [name, value]));
}

export async function readClusterFacts(bootstrap: Address[]): Promise<ClusterFacts> {
  const kafka = new KafkaClient(bootstrap, CLIENT_ID, 0);
  try {
    const { clusterId } = await firstMetadata(kafka, bootstrap);
    const configs = await Promise.all(
      Array.from(
        kafka.brokers,
        async ([nodeId, address]) => [nodeId, await readConfigs(kafka, nodeId, address)] as const,
      ),
    );
    const features = await kafka.retrying(async () => readFeatures(await kafka.anyConnection(), TIMEOUT_MS));
    const allowsIt = ([, own]: (typeof configs)[number]): boolean =>
      /consumer/i.test(own.get("group.coordinator.rebalance.protocols") ?? "consumer");
    return {
      version: releaseOf(features),
      clusterId,
      hasConsumerProtocol: (features.finalized.get("group.version") ?? 0) >= 1 && configs.every(allowsIt),
      settings: new Map(configs.map(([nodeId, own]) => [nodeId, settingsFrom(own)])),
    };
  } finally {
    kafka.close();
  }
}
