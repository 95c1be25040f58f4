import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { paste, readSample } from "../testing.ts";

const RECORDS = "SPRING_KAFKA_CONSUMER_MAX_POLL_RECORDS";

function workload(name, env, spec = {}, container = {}) {
  const template = { spec: { containers: [{ name, env, ...container }] } };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec: { replicas: 3, template, ...spec } };
}

const records = (value) => [{ name: RECORDS, value }];
const manifest = (...objects) => objects.map((object) => stringify(object)).join("---\n");

describe("Kubernetes", () => {
  test("variables outrank a mounted ConfigMap, and a profile's file outranks the plain one", () => {
    expect(readSample("statefulset.yaml")).toMatchObject({
      framework: "Spring Boot",
      concurrency: 2,
      names: "stable",
      deployment: { replicas: 4, maxSurge: "0", maxUnavailable: "1", gracePeriodMs: 90_000 },
      settings: { "max.poll.records": 60, "session.timeout.ms": 20_000, "heartbeat.interval.ms": 2_000 },
      warnings: [],
    });
  });

  test("a Deployment has fresh names, and Kubernetes' defaults for what it leaves out", () => {
    expect(readSample("deployment.yaml").deployment).toEqual({
      replicas: 6,
      names: "fresh",
      maxSurge: "2",
      maxUnavailable: "25%",
      gracePeriodMs: 30_000,
    });
    const recreated = paste(manifest(workload("a", records("9"), { strategy: { type: "Recreate" } })));
    expect(recreated.deployment).toMatchObject({ maxSurge: "0", maxUnavailable: "100%" });
  });

  test("an autoscaler makes the number of replicas unknown", () => {
    const scaler = { apiVersion: "v2", kind: "HorizontalPodAutoscaler", spec: { scaleTargetRef: { name: "a" } } };
    expect(paste(manifest(workload("a", records("9")), scaler)).deployment.replicas).toBeNull();
  });

  test("of several consumers one must be picked, also in kubectl's JSON", () => {
    const items = [workload("a", records("1")), workload("b", records("2"))];
    expect(() => paste(manifest(...items))).toThrow(/the containers "a", "b"/);
    const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    expect(paste(list, { consumer: "b" }).settings["max.poll.records"]).toBe(2);
  });

  test("a ConfigMap that is not in the file is pointed out", () => {
    const file = paste(manifest(workload("a", records("9"), {}, { envFrom: [{ configMapRef: { name: "more" } }] })));
    expect(file.warnings.join()).toContain('has not read "more"');
  });

  const fromSecret = { valueFrom: { secretKeyRef: { name: "s", key: "k" } } };
  test.each([
    [[{ name: RECORDS, ...fromSecret }], /from a Secret/],
    [[{ name: "BATCH", ...fromSecret }, ...records(`\${BATCH:9}`)], /unresolved placeholder/],
    [[{ name: "JAVA_TOOL_OPTIONS", value: "-Dspring.kafka.consumer.max-poll-records=9" }], /does not read there/],
    [[{ name: "SPRING_KAFKA_CONSUMER_PROPERTIES_GROUP_INSTANCE_ID", value: "a" }], /same for all 3 replicas/],
    [[{ name: "LOG_LEVEL", value: "info" }], /this is a Kubernetes manifest, but/],
  ])("refuses %j", (env, message) => expect(() => paste(manifest(workload("a", env)))).toThrow(message));
});

describe("Compose", () => {
  test("the consumer is found beside the broker, through an anchor", () => {
    expect(readSample("compose.yaml")).toMatchObject({
      settings: { "max.poll.records": 60 },
      deployment: { replicas: 3, names: "fresh", maxSurge: "2", maxUnavailable: "0", gracePeriodMs: 90_000 },
    });
  });

  test("an instance id that Compose fills in on the host is the same for all replicas", () => {
    const service = (id) =>
      stringify({ services: { a: { scale: 2, environment: [`SPRING_KAFKA_PROPERTIES_GROUP_INSTANCE_ID=${id}`] } } });
    expect(() => paste(service(`\${HOSTNAME}`))).toThrow(/same for all 2 replicas/);
    expect(paste(service(`$\${HOSTNAME}`)).settings["group.instance.id"]).toBe("$member");
  });
});

describe("Helm", () => {
  test("variables outrank Spring's keys under a key of the chart", () => {
    expect(readSample("values.yaml")).toMatchObject({
      settings: { "group.id": "parcels", "max.poll.records": 60 },
      deployment: { replicas: 5, names: null },
    });
  });

  test("two services are not mixed", () => {
    const text = stringify({ a: { env: { [RECORDS]: "1" } }, b: { env: { SPRING_KAFKA_CONSUMER_GROUP_ID: "b" } } });
    expect(() => paste(text)).toThrow(/the programs "a", "b"/);
    expect(Object.keys(paste(text, { consumer: "b" }).sources)).toEqual(["group.id"]);
  });

  test("plain values count beside the variables", () => {
    const text = stringify({ kafka: { maxPollRecords: 9 }, env: { KAFKA_GROUP_ID: "a" } });
    expect(paste(text).settings).toEqual({ "group.id": "a", "max.poll.records": 9 });
  });

  test("a template is refused as such", () => {
    expect(() => paste('apiVersion: v1\nkind: Pod\nmetadata:\n  name: {{ include "a" . }}')).toThrow(/Helm template/);
  });
});
