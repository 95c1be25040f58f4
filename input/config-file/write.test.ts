import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { CLIENTS } from "../../model/clients.ts";
import { describeChanges } from "../../model/spelling.ts";
import { CLASSIC_ONLY_SETTINGS } from "../../protocol/settings.ts";
import { readConsumerConfig } from "./read.ts";
import { paste, readSample, SAMPLE_NAMES } from "./testing.ts";
import { writeConsumerConfig } from "./write.ts";

const STATIC = { "group.instance.id": "$member" };
const COOPERATIVE = { "partition.assignment.strategy": ["cooperative-sticky"] };

/** Changes that the file's client accepts, in any combination. */
function changesFor({ client, unavailable }) {
  const between = (min, max) => fc.integer({ min, max });
  const values = {
    "group.instance.id": fc.constantFrom("$member", null),
    "partition.assignment.strategy": fc.constantFrom(...CLIENTS[client].assignors).map((name) => [name]),
    "session.timeout.ms": between(6_000, 100_000),
    "heartbeat.interval.ms": between(100, 5_000),
    "max.poll.interval.ms": between(100_000, 900_000),
    "max.poll.records": between(1, 5_000),
    "rebalance.timeout.ms": between(1_000, 900_000),
    "auto.offset.reset": fc.constantFrom("earliest", "latest"),
    "metadata.max.age.ms": between(1_000, 900_000),
    "request.timeout.ms": between(1_000, 90_000),
    "retry.backoff.ms": between(1, 900),
    "fetch.max.wait.ms": between(1, 900),
  };
  const usable = Object.entries(values).filter(
    ([key]) => !CLIENTS[client].unsupported.includes(key) && !unavailable[key],
  );
  return fc.record(Object.fromEntries(usable), { requiredKeys: [] });
}

function applied(settings, changes) {
  return Object.fromEntries(Object.entries({ ...settings, ...changes }).filter(([, value]) => value !== null));
}

describe.each(SAMPLE_NAMES)("%s", (name) => {
  const file = readSample(name);

  test("with each of two blocks applied in turn, it reads back to exactly the intended settings", () => {
    const property = fc.property(fc.array(changesFor(file), { minLength: 2, maxLength: 2 }), (deploys) => {
      let current = file;
      for (const changes of deploys) {
        const { block, applicationChanges, readBack, appliedText } = writeConsumerConfig(changes, current);
        expect(readBack.settings).toEqual(applied(current.settings, changes));
        const { format, framework, dialect, concurrency, app, deployment } = file;
        expect(readBack).toMatchObject({ format, framework, dialect, concurrency, app, deployment });
        expect(readConsumerConfig(appliedText(), name).settings).toEqual(readBack.settings);
        for (const value of Object.values(changes))
          if (typeof value === "number") expect(block).toContain(String(value));
        expect(JSON.stringify([block, applicationChanges, readBack])).not.toContain("hunter2");
        current = readBack;
      }
    });
    fc.assert(property, { seed: 15, numRuns: 6 });
  });

  test.runIf(file.client !== "kafkajs")(
    "moving to the consumer protocol removes the classic settings in every layer",
    () => {
      const changes = {
        "group.protocol": "consumer",
        ...Object.fromEntries(CLASSIC_ONLY_SETTINGS.map((key) => [key, null])),
      };
      expect(writeConsumerConfig(changes, file).readBack.settings).toEqual(applied(file.settings, changes));
    },
  );
});

test.each([
  ["application.yml", "spring:\n  kafka:\n    consumer:\n      properties:\n        request.timeout.ms: 9\n"],
  ["consumer.env", "export KAFKA_CONSUMER_REQUEST_TIMEOUT_MS=9\n"],
  ["librdkafka.json", '{\n  "socket.timeout.ms": 9\n}\n'],
  ["kafkajs.json", '{\n  "consumer": {\n    "requestTimeout": 9\n  }\n}\n'],
  ["connect-worker.properties", "consumer.request.timeout.ms=9\n"],
  ["smallrye.properties", "mp.messaging.incoming.scans.request.timeout.ms=9\n"],
  ["values.yaml", 'extraEnv:\n  - name: SPRING_KAFKA_CONSUMER_PROPERTIES_REQUEST_TIMEOUT_MS\n    value: "9"\n'],
  ["python.txt", "'socket.timeout.ms': '9',\n"],
  ["java.txt", 'props.put(ConsumerConfig.REQUEST_TIMEOUT_MS_CONFIG, "9");\n'],
  ["csharp.txt", "SocketTimeoutMs = 9,\n"],
  ["confluent-javascript.txt", '"socket.timeout.ms": "9", // beside kafkaJS, not inside it\n'],
])("a new key is named as %s names its own", (name, block) => {
  expect(writeConsumerConfig({ "request.timeout.ms": 9 }, readSample(name)).block).toBe(block);
});

test(".NET gets its enums", () => {
  expect(writeConsumerConfig(COOPERATIVE, readSample("appsettings.json")).block).toContain('"CooperativeSticky"');
  expect(writeConsumerConfig(COOPERATIVE, readSample("csharp.txt")).block).toBe(
    "PartitionAssignmentStrategy = PartitionAssignmentStrategy.CooperativeSticky,\n",
  );
});

test("a key that other consumers share is outranked, and not changed", () => {
  const { block } = writeConsumerConfig({ "session.timeout.ms": 9_000 }, readSample("smallrye.properties"));
  expect(block).toBe("mp.messaging.incoming.scans.session.timeout.ms=9000\n");
});

test("a removal is a comment, and may leave nothing", () => {
  const { block, readBack } = writeConsumerConfig({ "group.instance.id": null }, paste(`group.instance.id=\${POD}`));
  expect(block).toBe("# remove group.instance.id\n");
  expect(readBack.settings["group.instance.id"]).toBeUndefined();
});

test("a change that the client would refuse is not written", () => {
  const librdkafka = readSample("librdkafka.json");
  expect(() => writeConsumerConfig({ "session.timeout.ms": 400_000 }, librdkafka)).toThrow(
    /refuses a max.poll.interval/,
  );
  expect(() => writeConsumerConfig({ "max.poll.records": 9 }, librdkafka)).toThrow(/no such setting/);
  expect(() => writeConsumerConfig(STATIC, readSample("connector.json"))).toThrow(/every task the same id/);
  expect(() => writeConsumerConfig(COOPERATIVE, paste("group.id=a", { clientVersion: "2.3" }))).toThrow(
    /needs version 2.4/,
  );
});

test.each([
  ["application.yml", {}, /id: \$\{HOSTNAME\}\n/, /Two listeners in the same group/],
  ["consumer.properties", {}, /id=\$\{env:HOSTNAME\}\nconfig.providers=env/, /^$/],
  ["consumer.properties", { clientVersion: "3.4" }, /id=\$\{HOSTNAME\}\n$/, /does not fill in/],
  ["consumer.properties", { concurrency: 3 }, /id=\$\{HOSTNAME\}-\$\{CONSUMER_INDEX\}\n$/, /from 0 to 2/],
  ["smallrye.properties", {}, /scans\$3.group.instance.id=\$\{HOSTNAME\}-3\n$/, /raise the concurrency/],
  ["deployment.yaml", {}, /metadata.name\n.*INSTANCE_ID\n.*\$\(POD_NAME\)/, /^Some of these keys are new[^$]*$/],
  ["compose.yaml", {}, /ID: \$\$\{HOSTNAME\}/, /Spring appends/],
])("an instance id in %s with %j is unique to each consumer", (name, options, block, note) => {
  const written = writeConsumerConfig(STATIC, readSample(name, options));
  expect(written.block).toMatch(block);
  expect(written.applicationChanges.join()).toMatch(note);
});

test.each([
  ["java", "partition.assignment.strategy=org.apache.kafka.clients.consumer.RoundRobinAssignor, metadata.max.age.ms=9"],
  ["librdkafka", "partition.assignment.strategy=roundrobin, topic.metadata.refresh.interval.ms=9"],
  ["dotnet", "PartitionAssignmentStrategy=RoundRobin, TopicMetadataRefreshIntervalMs=9"],
])("changes on one line have the names and values that %s takes", (dialect, line) => {
  expect(describeChanges({ "partition.assignment.strategy": ["roundrobin"], "metadata.max.age.ms": 9 }, dialect)).toBe(
    line,
  );
});

test("warns of the cooperative assignor of an old Java client", () => {
  const notesFor = (clientVersion) =>
    writeConsumerConfig(COOPERATIVE, paste("max.poll.records=5", { clientVersion })).applicationChanges.join();
  expect([notesFor("2.7"), notesFor("3.0")]).toEqual([expect.stringContaining("older than 2.8.1"), ""]);
});
