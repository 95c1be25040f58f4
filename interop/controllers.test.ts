// Liveness probes and autoscalers on real processes. Their timing is tested on the virtual clock.
import { afterAll, expect, test } from "vitest";
import { Workbench } from "../cli/testing.ts";
import { packagePath } from "../util/package.ts";

const bench = new Workbench({ WORK_MS: "50" });
afterAll(() => bench.remove());

const COORDINATOR = "coordinator: { group.initial.rebalance.delay.ms: 0, group.min.session.timeout.ms: 1000 }";
const CONFIG = "session.timeout.ms: 4000, heartbeat.interval.ms: 1200, fetch.max.wait.ms: 200";

function decisionsOf(events) {
  return events.flatMap((event) => (event.type === "step-added" ? [event.step.by] : []));
}

test.concurrent("a lab member that stalls is restarted, and the lag that it leaves adds a replica", async () => {
  const scenario = `duration: 18s
topics: { orders: { partitions: 2, rate: 20 } }
${COORDINATOR}
members:
  pod:
    liveness: { needs: polling, within: 4s, grace: 1s }
    autoscale: { max: 2, lagPerReplica: 100, every: 1s }
    config: { ${CONFIG} }
    app: { record: 5ms, commit: sync }
timeline:
  - { at: 4s, when: stable, do: stall, target: pod-0 }
expect: { livenessKills: 1, replicas.final: 2, records.skipped: 0, unownedPartitions: 0 }
`;
  const { summary, events } = await bench.play(bench.write("lab.yaml", scenario), "--network", "embedded");
  expect(summary.reasons).toEqual([]);
  expect(decisionsOf(events).map(({ controller }) => controller)).toEqual(
    expect.arrayContaining(["liveness", "autoscaler"]),
  );
  expect(summary.findings.find(({ kind }) => kind === "liveness-kill").message).toContain("application thread blocked");
});

test.concurrent("a program is scaled on its lag, and restarted when it waits too long for a rebalance", async () => {
  const scenario = `duration: 16s
topics: { orders: { partitions: 2, backlog: 2000 } }
${COORDINATOR}
members:
  pod:
    client: app
    liveness: { needs: assignment, within: 4s, grace: 1s }
    autoscale: { max: 2, lagPerReplica: 100, every: 1s }
    config: { session.timeout.ms: 10000, heartbeat.interval.ms: 1500, fetch.max.wait.ms: 200 }
timeline:
  # The new process is a new member, and the rebalance waits for the session of the old one.
  - { at: 6s, when: stable, do: restart, target: pod-1, signal: kill }
expect: { replicas.final: 2, livenessKills: { atLeast: 1 } }
`;
  const program = ["--", process.execPath, packagePath("examples", "kafkajs-consumer.mjs")];
  const { summary, events } = await bench.play(
    bench.write("program.yaml", scenario),
    "--network",
    "embedded",
    ...program,
  );
  expect(summary.reasons).toEqual([]);
  const failure = decisionsOf(events).find(({ member }) => member === "pod-0");
  expect(failure).toMatchObject({ controller: "liveness", needs: "assignment" });
  expect(failure.sinceMs).toBeGreaterThan(6_000);
  const finding = summary.findings.find(({ kind }) => kind === "liveness-kill" || kind === "restart-loop");
  expect(finding).toMatchObject({
    message: expect.stringContaining("step 1"),
    scenarioChanges: { "members.pod.liveness": null },
  });
});
