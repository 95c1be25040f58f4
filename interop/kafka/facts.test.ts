// What real Kafka does, in the cases that the lab's expectations rest on and that interop/conformance does not play.
import { afterAll, test as base, beforeAll, describe } from "vitest";
import { type Kafka, startKafka } from "./broker.ts";
import type { JavaConsumer } from "./consumer.ts";
import { TrialGroup } from "./trial-group.ts";

const HEARTBEAT_MS = 1_000;
/** Short enough to wait for, and long enough that a busy machine does not trip it. */
const TIMEOUT_MS = 10_000;
/** Shared evenly by two, three and four members. */
const PARTITIONS = 12;
const CLASSIC = { "heartbeat.interval.ms": HEARTBEAT_MS, "partition.assignment.strategy": "range" };
const COOPERATIVE = { ...CLASSIC, "partition.assignment.strategy": "cooperative-sticky" };
/** This client sends auto-commits even after it has left. One races each rejoin, and is refused only sometimes. */
const KIP_848 = { "group.protocol": "consumer", "enable.auto.commit": false };

let kafka: Kafka;

beforeAll(async () => {
  kafka = await startKafka({
    "group.initial.rebalance.delay.ms": 0,
    "group.consumer.heartbeat.interval.ms": HEARTBEAT_MS,
    "group.consumer.min.heartbeat.interval.ms": HEARTBEAT_MS,
    "group.consumer.session.timeout.ms": TIMEOUT_MS,
    "group.consumer.min.session.timeout.ms": TIMEOUT_MS,
  });
  await kafka.createTopic("idle", PARTITIONS);
});
afterAll(() => kafka?.stop());

const test = base.extend<{ group: TrialGroup }>({
  group: async ({ task }, use) => {
    const group = new TrialGroup(kafka, `group-${task.id}`, { name: "idle", partitions: PARTITIONS });
    await use(group);
    await group.kill();
  },
});

function eventOf(member: JavaConsumer, type: string) {
  return member.until(`a ${type} event`, () => member.events().find((event) => event.type === type));
}

/** The distinct errors that a member was answered with, apart from those of any group's start and any rebalance. */
function refusals(member: JavaConsumer): string[] {
  const routine = /MEMBER_ID_REQUIRED|REBALANCE_IN_PROGRESS|COORDINATOR/;
  return [...new Set(member.errorReplies().map(({ error }) => error))].filter((error) => !routine.test(error));
}

describe.concurrent("real Kafka", () => {
  test("a KIP-848 member that revokes too slowly is removed", async ({ group, expect }) => {
    const slow = { config: { ...KIP_848, "max.poll.interval.ms": TIMEOUT_MS }, app: { onRevokeMs: 60_000 } };
    const [, , c] = await group.form((name) => (name === "c" ? slow : { config: KIP_848 }));
    const d = await group.boot("d", { config: KIP_848 });
    // A late poll restarts the poll timer, so the broker's timer of the same length fires first.
    c.stall(TIMEOUT_MS * 0.8);
    d.start();
    await group.brokerSays("failed to transition from epoch");
    await expect.poll(() => refusals(c), { timeout: 20_000 }).toEqual(["UNKNOWN_MEMBER_ID"]);
  });

  test("a range-only group refuses a cooperative-only joiner", async ({ group, expect }) => {
    await group.form(() => ({ config: CLASSIC }));
    const before = group.brokerLog();
    const joiner = await group.boot("d", { config: COOPERATIVE });
    joiner.start();

    expect(await joiner.exited).toBe(1);
    expect(refusals(joiner)).toEqual(["INCONSISTENT_GROUP_PROTOCOL"]);
    expect(await eventOf(joiner, "fatal")).toMatchObject({ error: "InconsistentGroupProtocolException" });
    expect(group.brokerLog().slice(before.length).join()).not.toContain("Preparing to rebalance");
  });

  test("a duplicate instance id fences the old member: classic", async ({ group, expect }) => {
    const [a, b, c] = await group.form((name) => ({ config: { ...CLASSIC, "group.instance.id": name } }));
    const before = group.rebalances();
    const twin = await group.boot("twin", { config: { ...CLASSIC, "group.instance.id": "c" } });
    twin.start();

    expect(await c.exited).toBe(1);
    expect(refusals(c)).toEqual(["FENCED_INSTANCE_ID"]);
    expect(await eventOf(c, "fatal")).toMatchObject({ error: "FencedInstanceIdException" });
    await group.settled(a, b, twin);
    expect(group.rebalances()).toBe(before);
  });

  test("a duplicate instance id refuses the newcomer: KIP-848", async ({ group, expect }) => {
    const [a, b, c] = await group.form((name) => ({ config: { ...KIP_848, "group.instance.id": name } }));
    const twin = await group.boot("twin", { config: { ...KIP_848, "group.instance.id": "c" } });
    twin.start();

    expect(await twin.exited).toBe(1);
    expect(refusals(twin)).toEqual(["UNRELEASED_INSTANCE_ID"]);
    await group.settled(a, b, c);
    expect(await c.close()).toBe(0);
    await group.brokerSays("temporarily left the consumer group");
  });
});
