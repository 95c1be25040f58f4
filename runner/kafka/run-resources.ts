// Creates the topics and groups of one run on a real cluster, keeps track of them, and removes them again.
import { randomBytes } from "node:crypto";
import type { KafkaClient } from "../../gateway/client/kafka-client.ts";
import { endOffsets } from "../../gateway/client/offsets.ts";
import { RunNames } from "../../gateway/client/run-names.ts";
import type { NameClaim } from "../../model/control.ts";
import { doneTopicsOf, groupsOf, type Scenario, type TopicSpec } from "../../model/scenario.ts";
import { Code } from "../../protocol/errors.ts";
import { BadInput } from "../../util/failures.ts";
import { ADMIN_TIMEOUT_MS, createTopics, expectDone, listGroups, listTopics } from "./cluster-names.ts";
import { findLeftovers, removeLeftovers } from "./leftovers.ts";
import { listTopicOf, NameList, RUN_NAME_START, readNameList, runsAmong } from "./name-list.ts";
import { deployedVersions } from "./playable.ts";

const HOW_TO_CLEAN = "If it is no longer playing, `rebalance-lab clean` removes what it left.";

/** Whether a user's client takes part. It knows its topics and groups by fixed names. */
function needsFixedNames({ standing, pools }: Scenario): boolean {
  return standing === true || pools.some(({ client }) => client === "app");
}

/** Whether some member of the scenario may get this group id. */
function mayUseGroup(scenario: Scenario, groupId: string): boolean {
  return deployedVersions(scenario).some(({ pool, config }) => {
    const member = new RegExp(`${pool.name.replaceAll(".", "\\.")}-\\d+(-\\d+)?`, "g");
    const pattern = config["group.id"];
    return pattern === groupId || (pattern.includes("$member") && pattern === groupId.replace(member, () => "$member"));
  });
}

export class RunResources {
  /** The start of every name that is unique to this run. */
  readonly runName = RUN_NAME_START + randomBytes(4).toString("hex");
  readonly names: RunNames;
  /** By the names on the cluster. */
  readonly #owned: Record<NameClaim["kind"], Set<string>> = {
    topic: new Set(),
    group: new Set(),
    "transactional-id": new Set(),
  };
  /** The id that each of the run's topics had when it was first seen. */
  readonly #topicIds = new Map<string, string>();
  /** Only a run with fixed names keeps this list on the cluster. */
  #list: NameList | null = null;
  #hasCreated = false;

  constructor(
    private readonly kafka: KafkaClient,
    private readonly scenario: Scenario,
    private readonly clusterId: string | null,
  ) {
    this.names = new RunNames(needsFixedNames(scenario) ? "" : `${this.runName}-`);
  }

  ownsTopic(nameOnKafka: string): boolean {
    return this.#owned.topic.has(nameOnKafka);
  }

  /** Refuses the run if a fixed name is taken. */
  async create(): Promise<void> {
    const { kafka, scenario, names } = this;
    if (names.prefix === "") await this.#checkNamesAreFree();
    this.#hasCreated = true;
    if (names.prefix === "") await this.#reserveGroups();
    const topics = scenario.topics.map(({ name, partitions }) => ({ name: names.onKafka(name), partitions }));
    await createTopics(kafka, topics, (name) => this.#owned.topic.add(name));
    for (const { groupId } of groupsOf(scenario)) this.claimGroup(groupId);
    await this.recordNames();
    // A new partition answers only a moment after Kafka has named its leader.
    await endOffsets(
      kafka,
      topics.flatMap(({ name, partitions }) =>
        Array.from({ length: partitions }, (_, partition) => ({ topic: name, partition })),
      ),
    );
    await Promise.all(groupsOf(scenario).map(({ groupId, topics }) => this.#prepareGroup(groupId, topics)));
  }

  /** `id` is the group id of one of the scenario's members. */
  claimGroup(id: string): void {
    this.#owned.group.add(this.names.onKafka(id));
  }

  claim({ type, kind, name }: NameClaim): void {
    this.#owned[kind][type === "name-claimed" ? "add" : "delete"](name);
    if (kind === "topic") this.#topicIds.delete(name);
  }

  /** Brings the list on the cluster up to date, so that `clean` can tell what a killed run has left. */
  async recordNames(): Promise<void> {
    if (!this.#list) return;
    const { kafka } = this;
    const owned = this.#owned;
    const unseen = [...owned.topic].filter((name) => !this.#topicIds.has(name));
    const { topics } = unseen.length > 0 ? await kafka.retrying(() => kafka.metadata(unseen)) : { topics: [] };
    for (const { name, topicId, errorCode } of topics)
      if (errorCode === Code.NONE && name && owned.topic.has(name)) this.#topicIds.set(name, topicId);
    await this.#list.write({
      topics: [...this.#topicIds].sort(),
      groups: [...owned.group],
      transactionalIds: [...owned["transactional-id"]],
    });
  }

  async addPartitions(topic: string, count: number): Promise<void> {
    const name = this.names.onKafka(topic);
    const request = { topics: [{ name, count, assignments: null }], timeoutMs: ADMIN_TIMEOUT_MS };
    await this.kafka.retrying(async () => {
      const { address } = await this.kafka.anyConnection();
      // This error says that the topic has that many partitions already.
      for (const { errorCode } of (await this.kafka.sendTo(address, "CreatePartitions", request)).results)
        if (errorCode !== Code.INVALID_PARTITIONS) expectDone(`add partitions to ${topic}`, errorCode);
    });
  }

  /**
   * Call this once the run's processes have ended. `kafka` is a client that nothing else is using. Resolves to the names
   * that were left because they may no longer be the run's.
   */
  async remove(kafka: KafkaClient): Promise<string[]> {
    if (!this.#hasCreated) return [];
    const owned = this.#owned;
    const { clusterId } = await kafka.retrying(() => kafka.metadata([]));
    // The same names on another cluster are not the run's.
    if (clusterId !== this.clusterId) return [];
    const [topics, groups] = await Promise.all([listTopics(kafka), listGroups(kafka)]);
    // If `clean` has removed this run while it was playing, another run may have taken its fixed names since.
    const wasCleaned = this.#list !== null && !topics.has(listTopicOf(this.runName));
    const isUnique = (name: string): boolean => name.startsWith(`${this.runName}-`);
    const isSameTopic = (name: string): boolean =>
      this.#topicIds.has(name) ? this.#topicIds.get(name) === topics.get(name) : !wasCleaned;
    const ownTopics = [...topics.keys()].filter((name) => owned.topic.has(name) || isUnique(name));
    const ownGroups = [...groups.keys()].filter((id) => owned.group.has(id) || isUnique(id));
    const kept = [
      ...ownTopics.filter((name) => !isSameTopic(name)).map((name) => `topic ${name}`),
      ...(wasCleaned ? ownGroups.map((id) => `group ${id}`) : []),
    ];
    await removeLeftovers(kafka, {
      name: this.runName,
      topics: ownTopics.filter(isSameTopic),
      groups: wasCleaned ? [] : ownGroups,
      transactionalIds: wasCleaned ? [] : [...owned["transactional-id"]],
      kept,
    });
    return kept;
  }

  /**
   * A group exists only once it has a member or an offset, so the cluster may not show that another run has its id. Each
   * run therefore lists its groups before it reads the others' lists. Of two runs, at least one sees the other.
   */
  async #reserveGroups(): Promise<void> {
    const { kafka, scenario, runName } = this;
    this.#list = await NameList.create(kafka, runName);
    const groups = groupsOf(scenario).map(({ groupId }) => groupId);
    await this.#list.write({ topics: [], groups, transactionalIds: [] });
    for (const other of runsAmong([...(await listTopics(kafka)).keys()])) {
      if (other === runName) continue;
      const taken = (await readNameList(kafka, other))?.groups.find((id) => mayUseGroup(scenario, id));
      if (taken !== undefined) throw new BadInput(`The run ${other} has the group ${taken}. ${HOW_TO_CLEAN}`);
    }
  }

  async #checkNamesAreFree(): Promise<void> {
    const { kafka, scenario } = this;
    const [topics, groups] = await Promise.all([listTopics(kafka), listGroups(kafka)]);
    const wanted = new Set([...scenario.topics.map(({ name }) => name), ...doneTopicsOf(scenario)]);
    const takenTopics = [...wanted].filter((name) => topics.has(name));
    const takenGroups = [...groups.keys()].filter((groupId) => mayUseGroup(scenario, groupId));
    const taken = [...takenTopics.map((name) => `topic ${name}`), ...takenGroups.map((id) => `group ${id}`)];
    if (taken.length === 0) return;
    const run = (await findLeftovers(kafka)).find(
      (each) =>
        each.topics.some((name) => takenTopics.includes(name)) || each.groups.some((id) => takenGroups.includes(id)),
    );
    const remedy = run
      ? `The run ${run.name} created that. ${HOW_TO_CLEAN}`
      : "The lab changes nothing that it did not create: use other names, or another cluster.";
    throw new BadInput(`The cluster already has the ${taken.join(", the ")}. ${remedy}`);
  }

  /**
   * Commits offset 0, as a group that has run before would have. For a fresh group it only waits for the coordinator,
   * since a new cluster takes seconds to create `__consumer_offsets`.
   */
  async #prepareGroup(id: string, topicNames: string[]): Promise<void> {
    const { kafka, scenario, names } = this;
    const groupId = names.onKafka(id);
    const specs = scenario.freshGroup ? [] : scenario.topics.filter(({ name }) => topicNames.includes(name));
    const atStart = ({ name, partitions }: TopicSpec) => ({
      name: names.onKafka(name),
      partitions: Array.from({ length: partitions }, (_, partitionIndex) => ({ partitionIndex, committedOffset: 0 })),
    });
    await kafka.retrying(async () => {
      const coordinator = await kafka.coordinatorOf(groupId);
      const fetched = await kafka.sendTo(coordinator, "OffsetFetch", { groupId, topics: [] }, { maxVersion: 7 });
      expectDone(`serve the group ${id}`, fetched.errorCode);
      if (specs.length === 0) return;
      const reply = await kafka.sendTo(coordinator, "OffsetCommit", { groupId, topics: specs.map(atStart) });
      for (const { errorCode } of reply.topics.flatMap(({ partitions }) => partitions))
        expectDone(`commit the first offsets of the group ${id}`, errorCode);
    });
  }
}
