import { describe, expect, test } from "vitest";
import { BadInput } from "../../util/failures.ts";
import { foldKeys } from "./ignored.ts";
import { readConsumerConfig, readPartialConfig } from "./read.ts";
import { paste, SAMPLE_NAMES, sample } from "./testing.ts";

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
      expect(file).toMatchObject({ format, client, app: { commit }, warnings: [] });
      expect(file.settings).toEqual(settings);
    }
  });
});

describe.each(SAMPLE_NAMES)("%s", (name) => {
  const text = sample(name);

  test("gives the same consumer as a paste with CRLF", () => {
    const { format, framework, client, settings, app, deployment } = readConsumerConfig(text, name);
    expect(paste(text.replaceAll("\n", "\r\n"))).toMatchObject({
      format,
      framework,
      client,
      settings,
      app,
      deployment,
    });
  });

  test("keeps its password to itself, whichever character near it is lost or turns into another", () => {
    const at = text.indexOf(SECRET);
    for (let index = Math.max(0, at - 40); index < Math.min(text.length, at + 12); index++) {
      if (/\w\w\w| {3}/.test(text.slice(index - 1, index + 2))) continue;
      for (const instead of ["", "\\\n", '"', " "]) {
        expect(shown(text.slice(0, index) + instead + text.slice(index + 1), name)).not.toContain(SECRET);
      }
    }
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
    expect(file.warnings.join()).toMatch(/"group.id" is not spelled out.*SESSION/);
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
    expect(paste("spring.kafka.consumer.group-id=a").app.commit).toBe("sync");
    expect(
      paste("spring.kafka.consumer.enable-auto-commit=true\nspring.kafka.listener.ack-mode=record").app.commit,
    ).toBe("auto");
  });

  test("is read from an environment", () => {
    const file = paste("SPRING_KAFKA_CONSUMER_MAXPOLLRECORDS=5\nSPRING_KAFKA_LISTENER_CONCURRENCY=4");
    expect(file).toMatchObject({ framework: "Spring Boot", concurrency: 4, settings: { "max.poll.records": 5 } });
  });

  test("a key that Spring does not bind has no effect", () => {
    const file = paste("spring.kafka.consumer.session.timeout.ms=9000");
    expect(file.sources).toEqual({});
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
  ["kafka.a.max.poll.records=1\nkafka.b.session.timeout.ms=9000", /several consumers: the prefixes "a", "b"/],
  ["ConsumerConfig values:\n max.poll.records = 1\nConsumerConfig values:\n max.poll.records = 2", /several different/],
  ["session.timeout.ms=3000", /^in:1: heartbeat.interval.ms \(3000\) must be below/],
  ["group.protocol=consumer\nsession.timeout.ms=9000", /^in:2: session.timeout.ms cannot be set/],
  ['{ "max.poll.interval.ms": 10000 }', /librdkafka refuses a max.poll.interval.ms/],
  ['{ "partition.assignment.strategy": "range,cooperative-sticky" }', /mixes eager and cooperative/],
  ['{ "orders": { "groupId": "a", "sessionTimeout": 9000 }, "consumer": { "groupId": "b" } }', /several different/],
  ['[{ "group.id": "a" }, { "group.id": "b" }]', /several consumers/],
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
  expect(file.warnings.join()).toMatch(/no such setting.*calls this socket.timeout.ms/);
});

test("a long list of ignored keys is folded, and a short one is not", () => {
  const many = [...Array(30).keys()].map((index) => `sasl.login.key${index}`);
  expect(foldKeys(["client.rack", ...many])).toEqual(["client.rack", "sasl.login.* (30 keys)"]);
  expect(foldKeys(many.slice(0, 3))).toEqual(many.slice(0, 3));
  expect(foldKeys(many.map((key) => key.slice(11))).slice(-2)).toEqual(["key11", "and 18 more"]);
});

describe("the client's version", () => {
  test("is stated when it is assumed, and changes the defaults before Java 3.0", () => {
    expect(paste("group.id=a").version).toEqual({ number: "4.0", assumed: true });
    expect(paste("group.id=a", { clientVersion: "3.0" }).settings).toEqual({ "group.id": "a" });
    const old = paste("group.id=a", { clientVersion: "2.8" });
    expect(old.settings).toMatchObject({ "session.timeout.ms": 10_000, "partition.assignment.strategy": ["range"] });
    expect(Object.keys(old.sources)).toEqual(["group.id"]);
  });

  test("comes from a log, unless that is one of Confluent's builds", () => {
    const log = (version) => `ConsumerConfig values:\n\tgroup.id = a\n\nINFO Kafka version: ${version}\n`;
    expect(paste(log("2.8.1")).version).toEqual({ number: "2.8.1", assumed: false });
    expect(paste(log("7.6.10-ccs")).version.assumed).toBe(true);
  });

  test.each([
    ["group.instance.id=a", "2.2", /needs version 2.3/],
    ["group.protocol=consumer", "3.9.1", /needs version 4.0/],
    ["group.id=a", "0.11", /from 2.0 on/],
    ["group.id=a", "latest", /must be a version/],
  ])("refuses %s on %s", (text, clientVersion, message) =>
    expect(() => paste(text, { clientVersion })).toThrow(message),
  );
});

describe("an instance id and several consumers in a replica", () => {
  const id = `group.instance.id=\${HOSTNAME}`;

  test("a plain client would fence itself, unless the id shows a number for each consumer", () => {
    expect(() => paste(id, { concurrency: 3 })).toThrow(/same for the 3 consumers of a replica/);
    expect(readPartialConfig(id, "in", { concurrency: 3 }).warnings.join()).toContain("would fence each other");
    expect(paste(`${id}-\${THREAD}`, { concurrency: 3 }).warnings).toEqual([]);
  });

  test("Spring numbers them, and SmallRye does not", () => {
    expect(paste(`spring.kafka.consumer.properties.${id}`, { concurrency: 3 }).warnings).toEqual([]);
    const channel = `mp.messaging.incoming.a.concurrency=2\nmp.messaging.incoming.a.${id}`;
    expect(() => paste(channel)).toThrow(/same for the 2 consumers/);
  });
});

describe("a log", () => {
  const block = (group, records) =>
    `ConsumerConfig values:\n\tenable.auto.commit = false\n\tgroup.id = ${group}\n\tmax.poll.records = ${records}\n`;

  test("with several groups names them, and one can be picked", () => {
    const log = block("a", 1) + block("b", 2) + block("b", 2);
    expect(() => paste(log)).toThrow(/the groups "a", "b"; pick one with --consumer/);
    expect(paste(log, { consumer: "b" }).settings["max.poll.records"]).toBe(2);
    expect(() => paste(block("a", 1), { consumer: "c" })).toThrow(/no consumer named "c"/);
  });

  test("lacks the commit mode, which an option or Spring's own lines give", () => {
    expect(paste(block("a", 1), { commit: "per-record" }).app).toMatchObject({
      commit: "per-record",
      commitOnRevoke: false,
    });
    expect(paste(`${block("a", 1)}INFO KafkaMessageListenerContainer : partitions assigned`).app.commitOnRevoke).toBe(
      true,
    );
  });
});
