// What real Kafka does, in the cases that the lab's expectations rest on.
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, test as base, beforeAll, describe } from "vitest";
import { EmbeddedNetwork } from "../../netsim/embedded-network.ts";
import { type Kafka, type KafkaProperties, startKafka } from "./broker.ts";
import type { JavaConsumer } from "./consumer.ts";
import { openLinks } from "./links.ts";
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
let groups = 0;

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

const test = base.extend<{ topic: string; group: TrialGroup }>({
  topic: "idle",
  group: async ({ topic }, use) => {
    const group = new TrialGroup(kafka, `group-${++groups}`, { name: topic, partitions: PARTITIONS });
    await use(group);
    await group.kill();
  },
});

function clientSays(member: JavaConsumer, phrase: string): Promise<boolean> {
  return member.until(`"${phrase}"`, () => member.log.some((line) => line.includes(phrase)));
}

function eventOf(member: JavaConsumer, type: string) {
  return member.until(`a ${type} event`, () => member.events().find((event) => event.type === type));
}

/** The distinct errors that a member was answered with, apart from those of any group's start and any rebalance. */
function refusals(member: JavaConsumer): string[] {
  const routine = /MEMBER_ID_REQUIRED|REBALANCE_IN_PROGRESS|COORDINATOR/;
  return [...new Set(member.errorReplies().map(({ error }) => error))].filter((error) => !routine.test(error));
}

/** Member c loses only its coordinator link, d joins, and the link heals once the barrier has closed without c. */
async function missBarrier(
  group: TrialGroup,
  identity: KafkaProperties,
  meanwhile: (acksFile: string, c: JavaConsumer) => Promise<void> = async () => {},
): Promise<JavaConsumer> {
  const network = new EmbeddedNetwork(1);
  const links = await openLinks(network, kafka.address, "c");
  const folder = await mkdtemp(join(tmpdir(), "acks-"));
  const acksFile = join(folder, "c.jsonl");
  try {
    const config = { ...CLASSIC, "max.poll.interval.ms": TIMEOUT_MS, "auto.offset.reset": "earliest" };
    const app = { commit: "async" } as const;
    const cutOff = { config: { ...config, ...identity }, app, acksFile, bootstrap: links.bootstrap };
    const [a, b, c] = await group.form((name) => (name === "c" ? cutOff : { config, app }));
    const d = await group.boot("d", { config, app });
    const generation = group.rebalances();

    const isolate = { do: "isolate", direction: "both" } as const;
    await new Promise<void>((done) => network.inject(links.names.coordinator, 1, isolate, done));
    await meanwhile(acksFile, c);
    d.start();
    await group.brokerSays(`generation ${generation + 1} with`);
    await new Promise<void>((done) => network.heal(links.names.coordinator, 1, done));
    await eventOf(c, "lost");
    await group.settled(a, b, c, d);
    return c;
  } finally {
    await group.kill();
    await network.close();
    links.close();
    await rm(folder, { recursive: true });
  }
}

describe.concurrent("real Kafka", () => {
  describe("route A", () => {
    test.override({ topic: "busy" });

    test("a static member that misses the barrier gets ILLEGAL_GENERATION", async ({ group, topic, expect }) => {
      await kafka.createTopic(topic, PARTITIONS);
      const c = await missBarrier(group, { "group.instance.id": "c" }, async (acksFile, c) => {
        await kafka.produce(topic, 60);
        // Cut off from its coordinator, it still fetches.
        await expect.poll(() => readFile(acksFile, "utf8"), { timeout: 20_000 }).toContain("\n");
        const ack = JSON.parse((await readFile(acksFile, "utf8")).split("\n")[0] ?? "");
        expect(ack).toEqual({ topic, partition: expect.toBeOneOf(c.owned(topic)), offset: 0 });
      });

      expect(refusals(c)).toEqual(["ILLEGAL_GENERATION"]);
      const refused = c.errorReplies().filter(({ error }) => error === "ILLEGAL_GENERATION");
      expect(new Set(refused.map(({ api }) => api))).toEqual(new Set(["HEARTBEAT", "OFFSET_COMMIT"]));
      // The second, if the reply finds the member already rejoining after a refused heartbeat.
      const error = expect.toBeOneOf(["CommitFailedException", "RebalanceInProgressException"]);
      expect(await eventOf(c, "commit-error")).toMatchObject({ error });
      const callbacks = c.events().filter((event) => "partitions" in event);
      expect(callbacks.map(({ type }) => type)).toEqual(["assigned", "lost", "assigned"]);
      // It kept its member id, and its unchanged metadata cost no further rebalance.
      const [before, , after] = callbacks;
      expect(after).toMatchObject({ memberId: before?.memberId, generation: Number(before?.generation) + 1 });
    });
  });

  test("a dynamic member that misses the barrier gets UNKNOWN_MEMBER_ID", async ({ group, expect }) => {
    expect(refusals(await missBarrier(group, {}))).toEqual(["UNKNOWN_MEMBER_ID"]);
    await group.brokerSays("removed dynamic members who haven't joined");
  });

  test.for([
    {
      protocol: "classic",
      config: { ...CLASSIC, "session.timeout.ms": TIMEOUT_MS },
      phrase: "has failed, removing it",
    },
    { protocol: "KIP-848", config: KIP_848, phrase: "the member session expired" },
  ])("an evicted zombie gets UNKNOWN_MEMBER_ID: $protocol", async ({ config, phrase }, { group, expect }) => {
    const [a, b, c] = await group.form(() => ({ config }));
    const held = c.owned("idle");
    c.signal("SIGSTOP");
    await group.brokerSays(phrase);
    await group.settled(a, b);
    c.signal("SIGCONT");

    expect(await eventOf(c, "lost")).toMatchObject({ partitions: { idle: held } });
    await group.settled(a, b, c);
    expect(refusals(c)).toEqual(["UNKNOWN_MEMBER_ID"]);
  });

  test.for([
    { protocol: "classic", config: CLASSIC, phrase: "client reason: consumer poll timeout has expired" },
    { protocol: "KIP-848", config: KIP_848, phrase: "left the consumer group" },
  ])("a stalled member leaves by itself: $protocol", async ({ config, phrase }, { group, expect }) => {
    const [a, b, c] = await group.form(() => ({ config: { ...config, "max.poll.interval.ms": TIMEOUT_MS } }));
    c.stall(TIMEOUT_MS + 4_000);
    await clientSays(c, "onsumer poll timeout has expired");
    await group.brokerSays(phrase);
    await eventOf(c, "lost");
    await group.settled(a, b, c);
    expect(refusals(c)).toEqual([]);
  });

  test("a stalled static member sends no leave, and its session expires", async ({ group, expect }) => {
    const config = { ...CLASSIC, "max.poll.interval.ms": TIMEOUT_MS, "session.timeout.ms": TIMEOUT_MS };
    const [a, b, c] = await group.form((name) => ({ config: { ...config, "group.instance.id": name } }));
    c.stall(10 * TIMEOUT_MS);
    await clientSays(c, "consumer poll timeout has expired");
    await group.brokerSays("has failed, removing it");
    await group.settled(a, b);
    expect(group.brokerLog().join()).not.toContain("has left group");
  });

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

  test.for([
    { kind: "eager", config: () => CLASSIC, rebalances: 2 },
    { kind: "cooperative", config: () => COOPERATIVE, rebalances: 3 },
    { kind: "static", config: (name: string) => ({ ...CLASSIC, "group.instance.id": name }), rebalances: 0 },
  ])("the rebalances of one restart: $kind", async ({ kind, config, rebalances }, { group, expect }) => {
    // A member that rejoins before another has synced adds a round, so revoking takes longer than any sync.
    const app = { onRevokeMs: 1_500 };
    const [a, b, c] = await group.form((name) => ({ config: config(name), app }));
    const successor = await group.boot("c", { config: config("c"), app });
    const before = group.rebalances();

    expect(await c.close()).toBe(0);
    if (kind !== "static") await group.settled(a, b);
    successor.start();
    await group.settled(a, b, successor);
    await sleep(3 * HEARTBEAT_MS);
    expect(before).toBeGreaterThan(0);
    expect(group.rebalances() - before).toBe(rebalances);
    expect(group.brokerLog().some((line) => line.includes("the consumer is being closed"))).toBe(kind !== "static");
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
