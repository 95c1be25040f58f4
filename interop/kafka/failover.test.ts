// FAILOVER_SIGNALS=stop,kill also kills the broker, which takes as long again.
import { expect, test } from "vitest";
import { startLab } from "../../library/index.ts";
import { play } from "../../runner/testing.ts";
import { JavaConsumer } from "./consumer.ts";
import { failOver, HEARTBEAT_MS, SESSION_MS } from "./failover-trial.ts";

const SIGNAL_MS = 10_000;
/** A member may be backing off for a second when the groups are loaded, and a busy machine adds to that. */
const TOLERANCE_MS = 2_500;

const ms = (timeMs) => `${timeMs}ms`;

/** The trial's groups under `--sim`. A clean stop moves the groups as soon as the real one did. */
function simulateTrial(signal, [loadStartMs, loadEndMs]) {
  const classic = { "session.timeout.ms": SESSION_MS, "heartbeat.interval.ms": HEARTBEAT_MS };
  const pool = (group, config, more = {}) => ({ config: { "group.id": group, ...config }, ...more });
  const timing =
    signal === "kill" ? { at: ms(SIGNAL_MS), detection: ms(loadStartMs) } : { at: ms(SIGNAL_MS + loadStartMs) };
  const { summary, of } = play(
    JSON.stringify({
      duration: ms(SIGNAL_MS + loadEndMs + 2 * SESSION_MS),
      topics: { orders: { partitions: 2, rate: 10, batchEvery: "200ms" } },
      coordinator: {
        "group.initial.rebalance.delay.ms": 0,
        "group.consumer.heartbeat.interval.ms": HEARTBEAT_MS,
        "group.consumer.min.heartbeat.interval.ms": HEARTBEAT_MS,
        "group.consumer.session.timeout.ms": SESSION_MS,
        "group.consumer.min.session.timeout.ms": SESSION_MS,
      },
      members: {
        classic: pool("classic", classic),
        kip848: pool("kip848", { "group.protocol": "consumer" }),
        syncCommits: pool("syncCommits", classic, { app: { commit: "sync" } }),
        deadClassic: pool("dead-classic", classic),
        deadKip848: pool("dead-kip848", { "group.protocol": "consumer" }),
        late: pool("barrier", classic),
        joiner: pool("barrier", classic, { count: 0 }),
      },
      timeline: [
        { at: ms(SIGNAL_MS - 1_000), do: "stall", target: "late", for: ms(1_000 + loadEndMs) },
        { at: ms(SIGNAL_MS - 500), do: "scale", target: "joiner", to: 1 },
        { at: ms(SIGNAL_MS), do: "kill", target: ["deadClassic", "deadKip848"] },
        { ...timing, do: "failover", signal, loading: ms(loadEndMs - loadStartMs) },
      ],
    }),
  );
  const evictedMs = (group) => summary.evictions.find((each) => each.group === group).atMs - SIGNAL_MS;
  const steady = ["classic", "kip848", "syncCommits"].map((name) => {
    const { rebalances, delayMs } = summary.metrics.groups[name];
    return [name, { rebalances, longestDelayMs: delayMs.max }];
  });
  return {
    steady: Object.fromEntries(steady),
    evictedMs: { classic: evictedMs("dead-classic"), kip848: evictedMs("dead-kip848") },
    joinerAssignedMs: of("assigned").find(({ member }) => member === "joiner-0").atMs - SIGNAL_MS,
    joinerErrors: of("exchange").flatMap(({ member, error }) => (member === "joiner-0" ? error : [])),
  };
}

test.each((process.env.FAILOVER_SIGNALS ?? "stop").split(","))("a failover by %s goes as on Kafka", async (signal) => {
  const kafka = await failOver(signal === "kill" ? "SIGKILL" : "SIGTERM");
  const lab = simulateTrial(signal, kafka.loadMs);
  console.log(JSON.stringify({ signal, kafka, lab }));
  const expectClose = (labMs, kafkaMs) => expect(Math.abs(labMs - kafkaMs)).toBeLessThan(TOLERANCE_MS);
  for (const name of ["classic", "kip848", "syncCommits"]) {
    expect([kafka.steady[name].callbacks, lab.steady[name].rebalances]).toEqual([0, 0]);
    expectClose(lab.steady[name].longestDelayMs, kafka.steady[name].longestRecordGapMs);
  }
  for (const protocol of ["classic", "kip848"]) expectClose(lab.evictedMs[protocol], kafka.evictedMs[protocol]);
  // The rebalance in progress is forgotten, and with it the member that it would have admitted.
  expect(kafka.joiner.errors).toContain("JOIN_GROUP UNKNOWN_MEMBER_ID");
  expect(lab.joinerErrors).toContain("UNKNOWN_MEMBER_ID");
  expectClose(lab.joinerAssignedMs, kafka.joiner.assignedMs);
});

test.concurrent.each([
  ["classic", "OffsetCommit", "OFFSET_COMMIT"],
  ["consumer", "ConsumerGroupHeartbeat", "CONSUMER_GROUP_HEARTBEAT"],
])(
  "a %s Java consumer on the Kafka listener keeps its partitions through failovers",
  async (protocol, request, api) => {
    const lab = await startLab({
      topics: { orders: { partitions: 2, rate: 10 } },
      coordinator: {
        "group.initial.rebalance.delay.ms": 0,
        "group.consumer.heartbeat.interval.ms": 300,
        "group.consumer.min.heartbeat.interval.ms": 300,
      },
    });
    let member: JavaConsumer | undefined;
    try {
      const config = { "group.protocol": protocol, "auto.commit.interval.ms": 200 };
      const bootstrap = await lab.bootstrapFor("a");
      member = await JavaConsumer.boot({ name: "a", bootstrap, groupId: "g", topics: ["orders"], config });
      member.start();
      const commits = () =>
        member.log.filter((line) => /Received OFFSET_COMMIT response .*errorCode=0/.test(line)).length;
      const commitsAgain = async () => {
        const before = commits();
        await member.until("another commit", () => commits() > before);
      };
      const errors = () => member.errorReplies().map((reply) => `${reply.api} ${reply.error}`);
      await commitsAgain();
      for (const how of [{ signal: "stop" }, { signal: "kill", detection: "1s" }]) {
        await (await lab.inject({ do: "failover", loading: "2s", ...how })).heal();
        await commitsAgain();
      }
      expect(errors()).toContain(`${api} COORDINATOR_LOAD_IN_PROGRESS`);
      expect(errors().join()).toContain("NOT_COORDINATOR");
      await lab.inject({ do: "refuse", target: "a", request, error: "COORDINATOR_NOT_AVAILABLE" });
      await member.until("the refusal", () => errors().includes(`${api} COORDINATOR_NOT_AVAILABLE`));
      await commitsAgain();
      expect(member.events().filter(({ type }) => ["revoked", "lost", "fatal"].includes(type))).toEqual([]);
    } finally {
      await member?.kill();
      await lab.close();
    }
  },
);
