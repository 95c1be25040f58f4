// Kafka settles two things by the hash order of random ids: who succeeds a leader, and which of several equally good
// targets a KIP-848 group gets. The lab makes its own choice, which must be as good, and then goes on from Kafka's.
// So all that follows can be compared exactly.
import { isDeepStrictEqual } from "node:util";
import { ClassicGroup } from "../../coordinator/classic/classic-group.ts";
import { ConsumerGroup } from "../../coordinator/consumer/consumer-group.ts";
import type { Coordinator } from "../../coordinator/coordinator.ts";
import { Code } from "../../protocol/errors.ts";
import { partitionNames, type TopicPartitions } from "../../protocol/partitions.ts";
import { type Call, type Endpoint, Side, type StepResult } from "./side.ts";

type Described = StepResult["consumer"]["members"][number];

function targetOf(member: Described | undefined): TopicPartitions {
  const topics = member?.targetAssignment.topicPartitions ?? [];
  return topics.map(({ topicName: topic, partitions }) => ({ topic, partitions }));
}

function leaderIn({ answers }: StepResult): string | undefined {
  return answers.flatMap(
    ({ api, reply }) => (api === "JoinGroup" && reply.errorCode === Code.NONE && reply.leader) || [],
  )[0];
}

export class LabSide {
  /** Where the lab's own target was not as good as Kafka's. */
  readonly faults: string[] = [];
  ties = 0;
  readonly #side: Side;
  #kafka: StepResult | null = null;
  #before: StepResult | null = null;
  /** The instance id, or else the member id, of the last leader that Kafka named, while it is a member. */
  #leader: string | null = null;

  constructor(
    endpoint: Endpoint,
    private readonly coordinator: Coordinator,
    private readonly groupId: string,
  ) {
    this.#side = new Side(endpoint, groupId);
  }

  play(call: Call, kafka: StepResult): Promise<StepResult> {
    [this.#before, this.#kafka] = [this.#kafka, kafka];
    const identities = new Map(
      kafka.classic.members.map((each) => [each.memberId, each.groupInstanceId ?? each.memberId]),
    );
    if (![...identities.values()].includes(this.#leader ?? "")) this.#leader = null;
    if (call.api === "JoinGroup" && this.#leader === null) this.#followAfterDowngrade(call.body, kafka);
    return this.#side.play(call).finally(() => {
      this.#leader = identities.get(leaderIn(kafka) ?? "") ?? this.#leader;
    });
  }

  /** To be called as the lab reaches a generation or computes a target, before it tells any member. */
  followKafka(): void {
    const group = this.coordinator.groups.all().get(this.groupId);
    if (!this.#kafka) return;
    const leader = leaderIn(this.#kafka);
    if (group instanceof ConsumerGroup) this.#followTarget(group, this.#kafka.consumer);
    else if (group && leader && this.#leader === null) this.#elect(group, leader);
  }

  close(): void {
    this.#side.close();
  }

  #elect({ generations }: ClassicGroup, name: string): void {
    const ids = [...generations.registry.members.keys()];
    generations.leaderId = ids.find((id) => this.#side.nameOf(id) === name) ?? generations.leaderId;
  }

  /** A downgrade picks a leader and tells nobody. The next join shows it: by name, or by being the leader's own. */
  #followAfterDowngrade(join: Extract<Call, { api: "JoinGroup" }>["body"], kafka: StepResult): void {
    const group = this.coordinator.groups.all().get(this.groupId);
    if (!(group instanceof ClassicGroup) || group.generations.state !== "Stable") return;
    const named = leaderIn(kafka) ?? join.memberId ?? "";
    const known = this.#before?.classic.members ?? [];
    const member =
      known.find(({ memberId }) => memberId === named) ??
      known.find(({ groupInstanceId }) => groupInstanceId !== null && groupInstanceId === join.groupInstanceId);
    if (member) this.#elect(group, member.memberId);
  }

  /**
   * When a joiner without topics causes a target, both sides may assign by the subscription of the member that comes
   * first in hash order. That can be another one on each, since the ids that a coordinator makes up are its own.
   */
  #hangsOnHashOrder(members: Described[]): boolean {
    const earlier = new Set(
      [...(this.#before?.consumer.members ?? []), ...(this.#before?.classic.members ?? [])].map(
        ({ memberId }) => memberId,
      ),
    );
    return members.some((each) => !earlier.has(each.memberId) && each.subscribedTopicNames.length === 0);
  }

  #followTarget({ epochs }: ConsumerGroup, { members, assignorName }: StepResult["consumer"]): void {
    const { targets } = epochs.registry;
    const rows = [...epochs.registry.members.keys()].map((id) => {
      const member = members.find(({ memberId }) => memberId === this.#side.nameOf(id));
      return { id, lab: targets.targetOf(id), kafka: targetOf(member) };
    });
    // With differing subscriptions, hash order also decides how even the shares are.
    const alike = new Set(members.map(({ subscribedTopicNames }) => subscribedTopicNames.join())).size === 1;
    const [lab, kafka] = (["lab", "kafka"] as const).map((side) => {
      const shares = rows.map((row) => partitionNames(row[side]));
      return { partitions: shares.flat().sort(), sizes: alike && shares.map(({ length }) => length).sort() };
    });
    if (!isDeepStrictEqual(lab, kafka)) {
      if (this.#hangsOnHashOrder(members)) this.ties++;
      else this.faults.push(`${assignorName}: ${JSON.stringify(rows)}`);
    }
    for (const { id, kafka } of rows) targets.seed(id, kafka);
  }
}
