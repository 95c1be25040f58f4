// Finds and removes what a run has left on a cluster because its runner was killed.
import { KafkaClient } from "../../gateway/client/kafka-client.ts";
import { INTERNAL_TOPICS } from "../../gateway/guard/ownership.ts";
import type { Address } from "../../ipc/child.ts";
import { CLIENT_ID, readClusterFacts } from "./cluster-facts.ts";
import { deleteGroup, deleteTopics, listGroups, listTopics, retireTransactionalId } from "./cluster-names.ts";
import { listTopicOf, readNameList, runsAmong } from "./name-list.ts";
import { isGroupReused, isTransactionalIdReused } from "./reuse.ts";

export interface Leftovers {
  /** The run's name, with which the names that are unique to it begin. */
  name: string;
  topics: string[];
  groups: string[];
  transactionalIds: string[];
  /** What the run has listed, but somebody else may have used since, as in `topic orders`. It is not removed. */
  kept: string[];
}

/** The runs that have names on the cluster. A run that is still playing is among them. */
export async function findLeftovers(kafka: KafkaClient): Promise<Leftovers[]> {
  const [topicIds, listedGroups] = await Promise.all([listTopics(kafka), listGroups(kafka)]);
  const [allTopics, allGroups] = [[...topicIds.keys()].sort(), [...listedGroups.keys()].sort()];
  const leftoversOf = async (name: string): Promise<Leftovers> => {
    const isUnique = (each: string): boolean => each.startsWith(`${name}-`);
    const fixed = await readNameList(kafka, name);
    const run: Leftovers = { name, topics: [], groups: allGroups.filter(isUnique), transactionalIds: [], kept: [] };
    for (const [topic, topicId] of fixed?.topics ?? []) {
      if (topicIds.get(topic) === topicId) run.topics.push(topic);
      else if (topicIds.has(topic)) run.kept.push(`topic ${topic}`);
    }
    run.topics.push(...allTopics.filter(isUnique));
    for (const group of (fixed?.groups ?? []).flatMap((id) => listedGroups.get(id) ?? [])) {
      if (await isGroupReused(kafka, group, run.topics)) run.kept.push(`group ${group.groupId}`);
      else run.groups.push(group.groupId);
    }
    const otherTopics = allTopics.filter((topic) => !run.topics.includes(topic) && !INTERNAL_TOPICS.includes(topic));
    for (const id of fixed?.transactionalIds ?? []) {
      const isReused = await isTransactionalIdReused(kafka, id, otherTopics);
      if (isReused) run.kept.push(`transactional id ${id}`);
      else if (isReused !== null) run.transactionalIds.push(id);
    }
    return run;
  };
  return Promise.all(runsAmong([...allTopics, ...allGroups]).map(leftoversOf));
}

/** The list of fixed names goes last, so that a removal that fails half way can be repeated. */
export async function removeLeftovers(kafka: KafkaClient, run: Leftovers): Promise<void> {
  await Promise.all(run.transactionalIds.map((id) => retireTransactionalId(kafka, id)));
  await Promise.all(run.groups.map((groupId) => deleteGroup(kafka, groupId)));
  const isList = (topic: string): boolean => topic === listTopicOf(run.name);
  await deleteTopics(
    kafka,
    run.topics.filter((topic) => !isList(topic)),
  );
  await deleteTopics(kafka, run.topics.filter(isList));
}

/** Connects to the cluster for as long as `use` takes. */
export async function withLeftovers(
  bootstrap: Address[],
  use: (runs: Leftovers[], remove: (run: Leftovers) => Promise<void>) => Promise<void>,
): Promise<void> {
  // This says at once, and in one line, why a cluster cannot be used.
  await readClusterFacts(bootstrap);
  const kafka = new KafkaClient(bootstrap, CLIENT_ID);
  try {
    await use(await findLeftovers(kafka), (run) => removeLeftovers(kafka, run));
  } finally {
    kafka.close();
  }
}
