// An instance id must differ for each consumer. This reads whether a file's does, and writes one that does.
import { isBefore } from "../../model/client-versions.ts";
import { quote } from "../wording.ts";
import type { Edit, Entry, Section } from "./entry.ts";
import type { Framework } from "./frameworks/framework.ts";
import type { Deployment } from "./manifests/manifest.ts";
import { PLACEHOLDER } from "./value-reader.ts";

const HOST = `\${HOSTNAME}`;
const INDEX = `\${CONSUMER_INDEX}`;
const RANDOM = /random|uuid|guid/i;
const INDEX_PLACEHOLDER = /\$[{(]?[\w.:-]*(consumer|thread|worker|slot)[\w.-]*|\$member/i;

interface InstanceId {
  /** Whether it is drawn anew at every start. */
  isRandom: boolean;
  /** Why consumers would fence each other, or null. */
  clash: string | null;
}

export function readInstanceId(
  entry: Entry,
  { values, numbersInstanceIds, fillsPlaceholders, unavailable }: Framework,
  concurrency: number,
  deployment: Deployment | null,
): InstanceId {
  const text = values.template(entry);
  // A log shows the id of one consumer, and code may compute it in any way.
  const isComputed = entry.unknown !== undefined || entry.section.syntax === "java-log";
  const placeholder = PLACEHOLDER.exec(text)?.[0];
  const isFixed = !isComputed && placeholder === undefined && !text.includes("$member");
  const isRandom = entry.section.syntax !== "java-log" && !isFixed && RANDOM.test(text);
  if (isRandom) values.warn(entry, "changes at every start, so every start is a new member, as with fresh names");
  else if (entry.unknown) values.warn(entry, "is not spelled out here; the lab takes it to differ for each consumer");
  else if (placeholder !== undefined && !text.includes("HOSTNAME")) {
    values.warn(entry, `holds ${placeholder}; the lab takes it to be each replica's name`);
  }

  let clash: string | null = null;
  if (isFixed && (deployment?.replicas ?? 1) > 1) {
    clash = `is the same for all ${deployment?.replicas} replicas, which would fence each other`;
  } else if (concurrency > 1 && !numbersInstanceIds && !isComputed && !INDEX_PLACEHOLDER.test(text)) {
    const remedy = fillsPlaceholders
      ? (unavailable?.["group.instance.id"] ?? "give each its own")
      : `if your code appends a number, show that by ending the id in -${INDEX}`;
    clash = `is the same for the ${concurrency} consumers of a replica, which would fence each other; ${remedy}`;
  } else if (isFixed) {
    values.warn(
      entry,
      "is one fixed id; the lab gives each replica its own, as replicas that share one fence each other",
    );
  }
  return { isRandom, clash: clash && `${quote(entry.key)} ${clash}` };
}

/** Since 3.5 the Java client can read a variable by itself, through a config provider. */
const ENV_PROVIDER: Edit[] = [
  { path: ["config.providers"], value: "env" },
  { path: ["config.providers.env.class"], value: "org.apache.kafka.common.config.provider.EnvVarConfigProvider" },
];

interface WrittenId {
  edits: (Edit & { section: Section })[];
  applicationChanges: string[];
}

/** The edits that give every consumer an id of its own, and what the application must do where config is not enough. */
export function writeInstanceId(
  framework: Framework,
  target: { path: string[]; section: Section },
  concurrency: number,
  version: string,
): WrittenId {
  const { name, client, values, fillsPlaceholders, numbersInstanceIds, instanceIdPaths = [] } = framework;
  const { path, section } = target;
  if (instanceIdPaths.length > 0) {
    return {
      edits: instanceIdPaths.map((each, index) => ({
        path: each,
        value: `${HOST}-${index + 1}`,
        section: framework.home.section,
      })),
      applicationChanges: ["SmallRye does not number instance ids, so add a key whenever you raise the concurrency."],
    };
  }
  const applicationChanges: string[] = [];
  if (name === "Spring Boot" || name === "Spring Cloud Stream") {
    applicationChanges.push(
      "Spring appends -0, -1 and so on for the consumers of one listener. Two listeners in the same group would get the same ids, so give each of those a group.instance.id of its own.",
    );
  }
  const needsIndex = concurrency > 1 && !numbersInstanceIds;
  const isBareFile = client === "java" && section.syntax === "properties" && path.join() === "group.instance.id";
  const providers = values.entries.find(({ key }) => key === "config.providers")?.value ?? "env";
  if (isBareFile && !fillsPlaceholders && !needsIndex && providers === "env" && !isBefore(version, "3.5")) {
    return {
      edits: [{ path, value: `\${env:HOSTNAME}` }, ...ENV_PROVIDER].map((edit) => ({ ...edit, section })),
      applicationChanges,
    };
  }
  const usesPodName = !fillsPlaceholders && section.expandsPodName;
  if (!fillsPlaceholders && !usesPodName) {
    applicationChanges.push(`The client does not fill in ${HOST}. Your code must put the replica's name in its place.`);
  }
  if (needsIndex) {
    applicationChanges.push(
      `Your code must replace ${INDEX} with each consumer's number, from 0 to ${concurrency - 1}. Consumers that share an id fence each other.`,
    );
  }
  const value = (usesPodName ? "$(POD_NAME)" : HOST) + (needsIndex ? `-${INDEX}` : "");
  return { edits: [{ path, value, section }], applicationChanges };
}
