// Where older versions of a client differ from the one that model/clients.ts describes.
import type { ConsumerSettings } from "../protocol/settings.ts";
import type { ClientName } from "./scenario.ts";
import type { ConfigChanges } from "./spelling.ts";

interface History {
  /** Taken when the user names no version. It is the first with every feature below. */
  assumed: string;
  /** Earlier versions behave in ways that the lab does not model. */
  oldest: string;
  /** The defaults that held before a version. */
  formerDefaults: { before: string; settings: Partial<ConsumerSettings> }[];
  /** The first version in which each feature was ready for production. */
  since: { staticMembership: string; cooperative: string; consumerProtocol: string } | null;
}

const JAVA: History = {
  assumed: "4.0",
  oldest: "2.0",
  formerDefaults: [
    { before: "3.0", settings: { "session.timeout.ms": 10_000, "partition.assignment.strategy": ["range"] } },
  ],
  since: { staticMembership: "2.3", cooperative: "2.4", consumerProtocol: "4.0" },
};

export const CLIENT_HISTORY: Record<ClientName, History> = {
  java: JAVA,
  app: JAVA,
  librdkafka: {
    assumed: "2.12",
    oldest: "1.0",
    formerDefaults: [{ before: "1.7", settings: { "session.timeout.ms": 10_000 } }],
    since: { staticMembership: "1.4", cooperative: "1.6", consumerProtocol: "2.12" },
  },
  kafkajs: { assumed: "2.2", oldest: "2.0", formerDefaults: [], since: null },
};

/** Compares the major and minor numbers of versions such as `2.8` or `3.9.1`. */
export function isBefore(version: string, other: string): boolean {
  const [major = 0, minor = 0] = version.split(".").map(Number);
  const [otherMajor = 0, otherMinor = 0] = other.split(".").map(Number);
  return major < otherMajor || (major === otherMajor && minor < otherMinor);
}

/** The defaults of this version that differ from today's. */
export function versionDefaults(client: ClientName, version: string): Partial<ConsumerSettings> {
  const former = CLIENT_HISTORY[client].formerDefaults.filter(({ before }) => isBefore(version, before));
  return Object.assign({}, ...former.map(({ settings }) => settings));
}

/** Why this version cannot run with these settings, or null when it can. */
export function versionRefusal(client: ClientName, version: string, settings: ConfigChanges): string | null {
  const { since } = CLIENT_HISTORY[client];
  if (since === null) return null;
  const needs = [
    [Boolean(settings["group.instance.id"]), "group.instance.id", since.staticMembership],
    [
      settings["partition.assignment.strategy"]?.includes("cooperative-sticky"),
      "cooperative-sticky",
      since.cooperative,
    ],
    [settings["group.protocol"] === "consumer", "group.protocol=consumer", since.consumerProtocol],
  ] as const;
  const missing = needs.find(([isUsed, , first]) => isUsed && isBefore(version, first));
  return missing ? `${missing[1]} needs version ${missing[2]} of the ${client} client, and this is ${version}` : null;
}
