// Members with ever new client ids join, read, commit and go, under both protocols. CHURN_SECONDS sets for how long.
import { randomUUID } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { childrenOf, Workbench } from "../cli/testing.ts";
import { WireClient } from "../interop/wire/wire-client.ts";
import type { Address } from "../ipc/child.ts";
import { encodeAssignment, encodeSubscription } from "../protocol/consumer-protocol.ts";
import { type Figure, median } from "./figure.ts";

const DURATION_MS = 1000 * Number(process.env.CHURN_SECONDS ?? 1_800);
/** Each has a group of its own, and sends one member after another through it. */
const LANES = 8;
const MEMBER_EVERY_MS = 400;
const SESSION_MS = 500;
/** Every so many a member vanishes, and is evicted. */
const VANISH_EVERY = 10;
const SAMPLES = 120;

const SETTINGS = [
  "group.initial.rebalance.delay.ms=0",
  `group.min.session.timeout.ms=${SESSION_MS}`,
  `group.consumer.min.session.timeout.ms=${SESSION_MS}`,
  `group.consumer.session.timeout.ms=${SESSION_MS}`,
  "group.consumer.min.heartbeat.interval.ms=100",
  "group.consumer.heartbeat.interval.ms=100",
  "group.consumer.assignment.interval.ms=0",
];

const SUBSCRIPTION = encodeSubscription({ topics: ["orders"], userData: null, owned: [], generation: -1 });
const ASSIGNMENT = encodeAssignment([{ topic: "orders", partitions: [0, 1, 2, 3] }]);

/** Without the pages of Node's binary, whose share in a PSS moves as other Node processes come and go. */
function ownMiB(pid: number): number {
  return Number(/^RssAnon:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

interface JoinedMember {
  memberId: string;
  generation: number;
  leave(): Promise<unknown>;
}

async function joinClassic(client: WireClient, groupId: string): Promise<JoinedMember> {
  const protocols = [{ name: "range", metadata: SUBSCRIPTION }];
  const timeouts = { sessionTimeoutMs: SESSION_MS, rebalanceTimeoutMs: SESSION_MS };
  const request = { groupId, protocolType: "consumer", protocols, ...timeouts };
  const { memberId } = await client.send("JoinGroup", 5, { ...request, memberId: "" });
  const { generationId } = await client.send("JoinGroup", 5, { ...request, memberId });
  const assignments = [{ memberId, assignment: ASSIGNMENT }];
  await client.send("SyncGroup", 3, { groupId, memberId, generationId, assignments });
  return { memberId, generation: generationId, leave: () => client.send("LeaveGroup", 1, { groupId, memberId }) };
}

async function joinConsumer(client: WireClient, groupId: string): Promise<JoinedMember> {
  const who = { groupId, memberId: randomUUID() };
  const joining = {
    memberEpoch: 0,
    rebalanceTimeoutMs: SESSION_MS,
    subscribedTopicNames: ["orders"],
    topicPartitions: [],
  };
  const { memberEpoch } = await client.send("ConsumerGroupHeartbeat", 1, { ...who, ...joining });
  const leave = (): Promise<unknown> => client.send("ConsumerGroupHeartbeat", 1, { ...who, memberEpoch: -1 });
  return { memberId: who.memberId, generation: memberEpoch, leave };
}

/** Resolves to how many members had a commit accepted. */
async function churn(address: Address, lane: number, untilMs: number): Promise<number> {
  const groupId = `group-${lane}`;
  let committed = 0;
  for (let count = 1; performance.now() < untilMs; count++) {
    const next = sleep(MEMBER_EVERY_MS);
    const client = await WireClient.connect(address, randomUUID());
    const { memberId, generation, leave } = await (lane % 2 === 0 ? joinClassic : joinConsumer)(client, groupId);
    const wanted = [{ partition: 0, fetchOffset: count, partitionMaxBytes: 10_000 }];
    await client.send("Fetch", 11, { maxWaitMs: 0, topics: [{ topic: "orders", partitions: wanted }] });
    const { topics } = await client.send("OffsetCommit", 9, {
      groupId,
      memberId,
      generationIdOrMemberEpoch: generation,
      topics: [{ name: "orders", partitions: [{ partitionIndex: 0, committedOffset: count }] }],
    });
    if (topics[0]?.partitions[0]?.errorCode === 0) committed++;
    if (count % VANISH_EVERY !== 0) await leave();
    client.close();
    await next;
  }
  return committed;
}

export async function run(): Promise<Figure[]> {
  // V8 widens its young generation by tens of MiB as it sees fit, which would hide a leak or pass for one.
  const bench = new Workbench({ NODE_OPTIONS: "--max-semi-space-size=1" });
  try {
    const flags = [
      "--port",
      "0",
      "--topic",
      "orders:4:400",
      "--out",
      "out",
      ...SETTINGS.flatMap((each) => ["--set", each]),
    ];
    const { child, printed, finished } = bench.start("serve", ...flags);
    const address = { host: "127.0.0.1", port: Number(/127.0.0.1:(\d+)/.exec(await printed("Ctrl-C"))?.[1]) };
    const coordinator = childrenOf(child).find(({ command }) => command.includes("coordinator.cjs"));
    const processes = Object.entries({ serve: child.pid, coordinator: coordinator?.pid }).map(([name, pid]) => ({
      name,
      pid: pid as number,
      samples: [] as number[],
    }));
    const sampler = setInterval(() => {
      for (const { pid, samples } of processes) samples.push(ownMiB(pid));
    }, DURATION_MS / SAMPLES);
    const untilMs = performance.now() + DURATION_MS;
    const lanes = Array.from({ length: LANES }, (_, lane) => churn(address, lane, untilMs));
    const members = (await Promise.all(lanes).finally(() => clearInterval(sampler))).reduce((a, b) => a + b);

    const stoppedMs = performance.now();
    child.kill("SIGINT");
    const { stdout, stderr } = await finished;
    if (!stdout.includes("Results:")) throw new Error(`serve wrote no results:\n${stderr}`);
    return [
      { name: `members in ${DURATION_MS / 1000} s`, value: members, unit: "", atLeast: DURATION_MS / 100 },
      ...processes.flatMap(({ name, samples }): Figure[] => {
        // The first third warms the heap up.
        const [early, late] = [samples.slice(SAMPLES / 3, SAMPLES / 2), samples.slice(-SAMPLES / 6)];
        return [
          { name: `${name}: own memory in the last sixth`, value: median(late), unit: "MiB" },
          {
            name: `${name}: growth since the third sixth`,
            value: median(late) - median(early),
            unit: "MiB",
            atMost: 8,
          },
        ];
      }),
      { name: "log on disk", value: statSync(join(bench.folder, "out", "events.jsonl")).size / 2 ** 20, unit: "MiB" },
      { name: "from Ctrl-C to the results", value: (performance.now() - stoppedMs) / 1000, unit: "s" },
    ];
  } finally {
    bench.remove();
  }
}
