import { ConsumerRig } from "../coordinator/consumer/testing.ts";
import type { RequestOf } from "../protocol/messages.ts";
import { type Figure, timeMs } from "./figure.ts";

const HEARTBEATS = 500_000;
const PARTITIONS_PER_MEMBER = 10;

/** The coordinator's own time for one routine heartbeat in a Stable group, with `callers` of its members calling in turn. */
function heartbeatUs(size: number, callers: number): number {
  const rig = new ConsumerRig();
  const { coordinator } = rig;
  coordinator.command({ do: "change-topic", topic: "a", atMs: 0, partitions: size * PARTITIONS_PER_MEMBER, rate: 0 });
  const memberIds = Array.from({ length: size }, (_, index) => `member-${index}`);
  for (const memberId of memberIds) rig.enter(memberId);
  rig.clock.advance(1_000);
  for (const memberId of memberIds) rig.enter(memberId);
  if (rig.state() !== "consumer Stable") throw new Error(`The group of ${size} is ${rig.state()}`);

  const unchanged = {
    instanceId: null,
    rackId: null,
    rebalanceTimeoutMs: -1,
    serverAssignor: null,
    topicPartitions: null,
  };
  const subscription = { subscribedTopicNames: null, subscribedTopicRegex: null };
  const requests = memberIds.slice(-callers).map(
    (memberId): RequestOf<"ConsumerGroupHeartbeat"> => ({
      api: "ConsumerGroupHeartbeat",
      clientId: "client",
      member: memberId,
      body: { groupId: "g", memberId, memberEpoch: size + 1, ...unchanged, ...subscription },
    }),
  );
  const logged = rig.events.length;
  const totalMs = timeMs(() => {
    for (let round = 0; round < HEARTBEATS / callers; round++)
      for (const each of requests) coordinator.handle(each, () => {});
  });
  if (rig.events.length > logged) throw new Error("A heartbeat was not routine");
  return (totalMs * 1000) / HEARTBEATS;
}

export async function run(): Promise<Figure[]> {
  // As many callers in both groups, so that the ratio shows the group's size and not the processor's caches.
  const [small, large] = [heartbeatUs(100, 100), heartbeatUs(10_000, 100)];
  return [
    { name: "ConsumerGroupHeartbeat among 100 members", value: small, unit: "µs" },
    { name: "ConsumerGroupHeartbeat among 10,000 members, 100 calling", value: large, unit: "µs" },
    { name: "ConsumerGroupHeartbeat, 10,000 members against 100", value: large / small, unit: "times", atMost: 2 },
    {
      name: "ConsumerGroupHeartbeat among 10,000 members, all calling",
      value: heartbeatUs(10_000, 10_000),
      unit: "µs",
    },
  ];
}
