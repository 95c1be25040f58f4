import { ConsumerRig } from "../coordinator/consumer/testing.ts";
import type { RequestOf } from "../protocol/messages.ts";
import { type Figure, timeMs } from "./figure.ts";

const HEARTBEATS = 500_000;
const PARTITIONS_PER_MEMBER = 10;

/** The coordinator's own time for one routine heartbeat in a Stable group, with the members calling in turn. */
function heartbeatUs(size: number): number {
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
  const requests = memberIds.map(
    (memberId): RequestOf<"ConsumerGroupHeartbeat"> => ({
      api: "ConsumerGroupHeartbeat",
      clientId: "client",
      member: memberId,
      body: { groupId: "g", memberId, memberEpoch: size + 1, ...unchanged, ...subscription },
    }),
  );
  const logged = rig.events.length;
  const totalMs = timeMs(() => {
    for (let round = 0; round < HEARTBEATS / size; round++)
      for (const each of requests) coordinator.handle(each, () => {});
  });
  if (rig.events.length > logged) throw new Error("A heartbeat was not routine");
  return (totalMs * 1000) / HEARTBEATS;
}

export async function run(): Promise<Figure[]> {
  const [small, large] = [heartbeatUs(100), heartbeatUs(10_000)];
  return [
    { name: "ConsumerGroupHeartbeat among 100 members", value: small, unit: "µs" },
    { name: "ConsumerGroupHeartbeat among 10,000 members", value: large, unit: "µs" },
    // The larger group does not fit the processor's caches. A walk over the members would give about 100.
    { name: "ConsumerGroupHeartbeat, 10,000 members against 100", value: large / small, unit: "times", atMost: 3 },
  ];
}
