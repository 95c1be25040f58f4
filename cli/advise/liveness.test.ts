import { expect, test } from "vitest";
import { evictsAt } from "../../advise/breaking-points.ts";
import { busiestPair } from "../../advise/probes.ts";
import { labFrom } from "../../advise/testing.ts";
import { fromConfig } from "./from-config.ts";

function subject(probe, liveness) {
  const manifest = `apiVersion: apps/v1
kind: Deployment
metadata: { name: orders }
spec:
  replicas: 2
  template:
    spec:
      terminationGracePeriodSeconds: 40
      containers:
        - name: orders
          env: [{ name: KAFKA_MAX_POLL_RECORDS, value: "100" }]
          ${probe && `livenessProbe: { httpGet: { path: /health }, ${probe} }`}
`;
  const flags = { partitions: 2, rate: "2", record: "10ms", pause: "10s", perWeek: [], seed: 1, liveness };
  return fromConfig(manifest, "orders.yaml", flags);
}

test("a probe is only mentioned unless the user says what it checks", () => {
  const { setup, warnings } = subject("periodSeconds: 5");
  expect(setup.liveness).toBeUndefined();
  expect(warnings).toEqual([
    expect.stringMatching(/orders.yaml:12: .*every 5 s, failureThreshold 3.*--liveness polling/),
  ]);
  expect(subject("").warnings).toEqual([]);
});

test.each([
  ["initialDelaySeconds: 9", "assignment", { needs: "assignment", withinMs: 20_000, graceMs: 40_000 }],
  ["failureThreshold: 6, terminationGracePeriodSeconds: 5", "polling=1m", { withinMs: 110_000, graceMs: 5_000 }],
  ["", "polling=45s", { needs: "polling", withinMs: 45_000 }],
])("{ %s } with --liveness %s", (probe, flag, liveness) => {
  expect(subject(probe, flag)).toMatchObject({ setup: { liveness }, warnings: [] });
});

test.each([
  ["", "polling", "needs a time"],
  ["periodSeconds: 5", "health", "must be polling or assignment"],
  ["periodSeconds: 5", "polling=60", "a duration with its unit"],
])("{ %s } with --liveness %s is refused", (probe, flag, message) => {
  expect(() => subject(probe, flag)).toThrow(message);
});

test("a full poll that outlasts the probe counts as an eviction, well within max.poll.interval.ms", async () => {
  const { play } = labFrom(1);
  const pair = await busiestPair(play, subject("periodSeconds: 10", "polling=40s").setup);
  expect([await evictsAt(play, pair, 590), await evictsAt(play, pair, 610)]).toEqual([false, true]);
});
