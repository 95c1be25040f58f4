import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { BadInput } from "../../util/failures.ts";
import { readConsumerConfig } from "./read.ts";
import { type ConfigChanges, describeChanges, writeConsumerConfig } from "./write.ts";

const SECRET = "hunter2";
const JAVA = {
  "group.id": "orders",
  "session.timeout.ms": 20_000,
  "heartbeat.interval.ms": 2_000,
  "max.poll.records": 50,
  "enable.auto.commit": false,
  "partition.assignment.strategy": ["range", "sticky"],
};
const EARLIEST = { "group.id": "orders", "session.timeout.ms": 20_000, "auto.offset.reset": "earliest" };

const SAMPLES = [
  { name: "consumer.properties", format: "properties", client: "java", commit: "sync", settings: JAVA },
  { name: "consumer.txt", format: "java-log", client: "java", commit: "sync", settings: JAVA },
  { name: "application.yml", format: "yaml", client: "java", commit: "per-record", settings: JAVA },
  { name: "application.properties", format: "properties", client: "java", commit: "sync", settings: JAVA },
  { name: "consumer.env", format: "env", client: "java", commit: "sync", settings: JAVA },
  {
    name: "librdkafka.json",
    format: "json",
    client: "librdkafka",
    commit: "auto",
    settings: { ...EARLIEST, "fetch.max.wait.ms": 100, "partition.assignment.strategy": ["cooperative-sticky"] },
  },
  {
    name: "kafkajs.json",
    format: "json",
    client: "kafkajs",
    commit: "auto",
    settings: { ...EARLIEST, "rebalance.timeout.ms": 90_000 },
  },
];

function sample(name: string): string {
  return readFileSync(new URL(`samples/${name}`, import.meta.url), "utf8");
}

function paste(text: string) {
  return readConsumerConfig(text, "in");
}

/** All that a user can get to see of a text: the result, or the refusal. */
function shown(text: string, name: string): string {
  try {
    return JSON.stringify(readConsumerConfig(text, name));
  } catch (error) {
    if (error instanceof BadInput) return error.message;
    throw error;
  }
}

describe.each(SAMPLES)("$name", ({ name, format, client, commit, settings }) => {
  const text = sample(name);

  test("is read by its name, and as a paste with CRLF and a BOM", () => {
    for (const file of [readConsumerConfig(text, name), paste(`\uFEFF${text.replaceAll("\n", "\r\n")}`)]) {
      expect(file).toMatchObject({ format, client, commit, warnings: [] });
      expect(file.settings).toEqual(settings);
    }
  });

  test("keeps its password to itself, whichever character is lost or turns into another", () => {
    for (let index = 0; index < text.length; index++) {
      if (/\w\w\w/.test(text.slice(index - 1, index + 2))) continue;
      for (const instead of ["", "\\\n", '"', " "]) {
        expect(shown(text.slice(0, index) + instead + text.slice(index + 1), name)).not.toContain(SECRET);
      }
    }
  });

  test("changes are printed so that they read back", () => {
    const like = readConsumerConfig(text, name);
    const changes: ConfigChanges = { "group.id": "g", "session.timeout.ms": 12_000, "fetch.max.wait.ms": 250 };
    if (client !== "kafkajs") changes["partition.assignment.strategy"] = ["cooperative-sticky"];
    if (client !== "kafkajs") changes["group.instance.id"] = "$member";
    const again = readConsumerConfig(writeConsumerConfig(changes, like), name);
    expect(again.settings).toEqual(changes);
    expect(again).toMatchObject({ client, spring: like.spring });
  });
});

describe("forms that people save", () => {
  test.each([
    "max.poll.records: 50",
    'max.poll.records="50"',
    "  max.poll.records   50  ",
    "kafka.max_poll_records=50",
  ])("%s", (text) => expect(paste(text).settings).toEqual({ "max.poll.records": 50 }));

  test("a code fence is skipped, and an empty value is pointed out", () => {
    const { settings, warnings } = paste('```json\n{ "group.id": "a", "session.timeout.ms": "" }\n```');
    expect(settings).toEqual({ "group.id": "a" });
    expect(warnings).toEqual([expect.stringContaining("has no value")]);
  });

  test("a trailing comment is read, with a warning", () => {
    const { settings, warnings } = paste("max.poll.records=50  # note");
    expect(settings).toEqual({ "max.poll.records": 50 });
    expect(warnings).toEqual([expect.stringMatching(/^in:1: .*Java .*refuse the line/)]);
  });

  test.each([
    ["a prefix on each line", (log: string) => log.replace(/^/gm, "orders-1  | 2025-03-01T10:00:00Z stdout F ")],
    ["prefixes and no header", (log: string) => log.slice(log.indexOf("\tbootstrap")).replace(/^/gm, "app-1 | ")],
    ["spaces for tabs", (log: string) => log.replaceAll("\t", "    ")],
    ["one JSON line", (log: string) => JSON.stringify({ level: "INFO", message: log })],
    ["the same consumer twice", (log: string) => log + log],
  ])("a log with %s", (_, change) => expect(paste(change(sample("consumer.txt"))).settings).toEqual(JAVA));

  test("a log lists classic settings that the consumer protocol does not use", () => {
    const log = "ConsumerConfig values:\n\tgroup.protocol = consumer\n\tsession.timeout.ms = 45000";
    expect(paste(log).settings).toEqual({ "group.protocol": "consumer" });
  });

  test("an object copied from JavaScript", () => {
    const file = paste("{\n  // orders\n  groupId: 'orders',\n  heartbeatInterval: 1000,\n}");
    expect(file).toMatchObject({ client: "kafkajs", settings: { "heartbeat.interval.ms": 1000 } });
  });

  test("placeholders take the file's own values and their defaults", () => {
    const file = paste(`batch=20\nmax.poll.records=\${batch}\nsession.timeout.ms=\${SESSION:9000}\ngroup.id=\${GROUP}`);
    expect(file.settings).toEqual({ "max.poll.records": 20, "session.timeout.ms": 9000 });
    expect(file.warnings.join()).toMatch(/SESSION.*GROUP/);
  });

  test("an instance id stands for each member's own", () => {
    expect(paste(`group.instance.id=\${POD}`)).toMatchObject({
      settings: { "group.instance.id": "$member" },
      names: null,
    });
    expect(paste(`group.instance.id=\${random.uuid}`).names).toBe("fresh");
  });
});

describe("Spring", () => {
  const profiles = "spring.kafka.consumer.max-poll-records: 10\n---\nspring.config.activate.on-profile: prod\n";

  test("commits after each batch unless auto-commit is on", () => {
    expect(paste("spring.kafka.consumer.group-id=a").commit).toBe("sync");
    expect(paste("spring.kafka.consumer.enable-auto-commit=true\nspring.kafka.listener.ack-mode=record").commit).toBe(
      "auto",
    );
  });

  test("is read from an environment", () => {
    const file = paste("SPRING_KAFKA_CONSUMER_MAXPOLLRECORDS=5\nSPRING_KAFKA_LISTENER_CONCURRENCY=4");
    expect(file).toMatchObject({ spring: true, concurrency: 4, settings: { "max.poll.records": 5 } });
  });

  test("a key that Spring does not bind has no effect", () => {
    const file = paste("spring.kafka.consumer.session.timeout.ms=9000");
    expect(file.settings).toEqual({});
    expect(file.warnings.join()).toContain("write spring.kafka.consumer.properties.session.timeout.ms");
  });

  test("the active profile counts, and a choice is never guessed", () => {
    const text = `${profiles}spring.kafka.consumer.max-poll-records: 20`;
    const recordsWith = (active: string) =>
      readConsumerConfig(`spring.profiles.active: ${active}\n${text}`, "a.yml").settings["max.poll.records"];
    expect([recordsWith("prod"), recordsWith("dev")]).toEqual([20, 10]);
    expect(() => readConsumerConfig(text, "a.yml")).toThrow(/a.yml:3: several consumers: profile "prod"/);
  });
});

test.each([
  [`group.id=a\nmax.poll.records=\${BATCH}`, /^in:2: .*unresolved placeholder \$\{BATCH\}/],
  [`max.poll.records=\${env:BATCH}`, /unresolved placeholder \$\{env:BATCH\}/],
  ["group.id=orders\ngroup.id=billing", /^in:2: several different consumers: .*billing.*orders.*in:1/],
  ["kafka.a.max.poll.records=1\nkafka.b.session.timeout.ms=9000", /several consumers/],
  ["ConsumerConfig values:\n max.poll.records = 1\nConsumerConfig values:\n max.poll.records = 2", /several different/],
  ["session.timeout.ms=3000", /^in:1: heartbeat.interval.ms \(3000\) must be below/],
  ["group.protocol=consumer\nsession.timeout.ms=9000", /^in:2: session.timeout.ms cannot be set/],
  ['{ "max.poll.interval.ms": 10000 }', /librdkafka refuses a max.poll.interval.ms/],
  ['{ "partition.assignment.strategy": "range,cooperative-sticky" }', /mixes eager and cooperative/],
  ['{ "orders": { "groupId": "a", "sessionTimeout": 9000 }, "consumer": { "groupId": "b" } }', /several different/],
  ['[{ "group.id": "a" }, { "group.id": "b" }]', /several different/],
  ["kafka:\n  max-poll-records: {{ .Values.batch }}", /^in:2: unresolved placeholder \{\{ .Values.batch/],
  ["session.timeout.ms=45.000", /whole number/],
  ['{\n"a": }', /^in:2: broken JSON/],
  ["Dear team", /found no Kafka consumer settings/],
])("refuses %j", (text, message) => expect(() => paste(text)).toThrow(message));

test("names the keys that it ignores, but no stray line of a secret", () => {
  const file = paste(`sesion.timeout.ms=1\ngroup.id=a\nssl.keystore.key=-----BEGIN\nMIIEvQ${SECRET}Bg==\n${SECRET}\n`);
  expect(file.ignored).toEqual(["sesion.timeout.ms", "ssl.keystore.key"]);
  expect(file.warnings[0]).toContain("did you mean session.timeout.ms?");
  expect(JSON.stringify(file)).not.toContain(SECRET);
});

test("a setting that the client lacks is ignored with a warning", () => {
  const file = readConsumerConfig("max.poll.records=5\nrequest.timeout.ms=9", "in", { client: "librdkafka" });
  expect(file.settings).toEqual({});
  expect(file.warnings).toHaveLength(2);
});

test.each([
  ["application.yml", "spring:\n  kafka:\n    consumer:\n      properties:\n        request.timeout.ms: 9\n"],
  ["consumer.env", "KAFKA_CONSUMER_REQUEST_TIMEOUT_MS=9\n"],
  ["librdkafka.json", '{\n  "socket.timeout.ms": 9\n}\n'],
  ["kafkajs.json", '{\n  "consumer": {\n    "requestTimeout": 9\n  }\n}\n'],
])("a new key is named as %s names its own", (name, printed) => {
  expect(writeConsumerConfig({ "request.timeout.ms": 9 }, readConsumerConfig(sample(name), name))).toBe(printed);
});

test("a removal is printed as a comment", () => {
  const printed = writeConsumerConfig(
    { "group.protocol": "consumer", "session.timeout.ms": null },
    paste("group.id=a"),
  );
  expect(printed).toBe("# remove session.timeout.ms\ngroup.protocol=consumer\n");
});

test("a step of a rollout is told in names and values that the client takes", () => {
  const step = describeChanges({ "partition.assignment.strategy": ["range"] }, paste("group.id=a"));
  expect(step).toBe("partition.assignment.strategy=org.apache.kafka.clients.consumer.RangeAssignor");
  expect(describeChanges({ "session.timeout.ms": 9 }, paste('{"groupId": "a"}'))).toBe("sessionTimeout=9");
});
