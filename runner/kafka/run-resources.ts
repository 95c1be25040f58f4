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
import { findLeftovers, NameList, RUN_NAME_START, removeLeftovers } from "./leftovers.ts";
import { deployedVersions } from "./playable.ts";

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
    if (names.prefix === "") this.#list = await NameList.create(kafka, this.runName);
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
  }

  /** Brings the list on the cluster up to date, so that `clean` can tell what a killed run has left. */
  async recordNames(): Promise<void> {
    await this.#list?.update(this.#owned);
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

  /** Call this once the run's processes have ended. `kafka` is a client that nothing else is using. */
  async remove(kafka: KafkaClient): Promise<void> {
    if (!this.#hasCreated) return;
    const owned = this.#owned;
    const isOwn = (kind: NameClaim["kind"]) => (name: string) =>
      owned[kind].has(name) || name.startsWith(`${this.runName}-`);
    const { clusterId } = await kafka.retrying(() => kafka.metadata([]));
    // The same names on another cluster are not the run's.
    if (clusterId !== this.clusterId) return;
    const [topics, groups] = await Promise.all([listTopics(kafka), listGroups(kafka)]);
    await removeLeftovers(kafka, {
      name: this.runName,
      topics: [...topics.keys()].filter(isOwn("topic")),
      groups: [...groups.keys()].filter(isOwn("group")),
      transactionalIds: [...owned["transactional-id"]],
    });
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
      ? `The run ${run.name} created that. If it is no longer playing, \`rebalance-lab clean\` removes what it left.`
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
