import { describe, expect, test } from "vitest";
import { paste, readSample, sample } from "../testing.ts";

describe("Spring Boot", () => {
  test("profiles, their groups and placeholders decide the values", () => {
    expect(readSample("profiles.yml")).toMatchObject({
      framework: "Spring Boot",
      concurrency: 2,
      app: { commit: "sync", commitOnRevoke: true, idleBetweenPollsMs: 250 },
      settings: { "max.poll.records": 120, "heartbeat.interval.ms": 2_000, "session.timeout.ms": 20_000 },
    });
    expect(readSample("profiles.yml", { profile: "dev" }).settings["max.poll.records"]).toBe(5);
    expect(() => readSample("profiles.yml", { profile: "prod" })).toThrow(/unresolved placeholder \$\{BATCH_SIZE\}/);
  });

  test("a profile that changes only a placeholder's value must be picked too", () => {
    const text = `batch=1\nspring.kafka.consumer.max-poll-records=\${batch}\n#---\nspring.config.activate.on-profile=prod\nbatch=2`;
    expect(() => paste(text)).toThrow(/profile "prod" has settings of its own/);
    expect(["prod", "default"].map((profile) => paste(text, { profile }).settings["max.poll.records"])).toEqual([2, 1]);
  });

  test.each([
    "spring.kafka.consumer.properties.max-poll-records=7",
    "spring.kafka.consumer.properties.Max.Poll.Records=7",
    "SPRING_KAFKA_CONSUMER_PROPERTIES_MAXPOLLRECORDS=7",
    "spring:\n  kafka.consumer.properties.partition.assignment.strategy: [range]",
    "spring.kafka.consumer.properties.partition.assignment.strategy[0]=range",
    "spring.kafka.consumer.group-id=\napp.kafka.max-poll-records=7",
  ])("does not pass on %j", (text) => {
    const { sources, warnings } = paste(text);
    expect(sources).toEqual({});
    expect(warnings.join()).toMatch(/Spring ignores|only if your own code/);
  });

  test("a token that Maven fills in is no broken YAML", () => {
    const text = "spring:\n  application.name: @project.name@\n  kafka.consumer.max-poll-records: ";
    expect(paste(`${text}9`).settings["max.poll.records"]).toBe(9);
    expect(() => paste(`${text}@batch@`)).toThrow(/unresolved placeholder @batch@/);
  });

  test("with auto-commit on, the container does not commit on revocation", () => {
    expect(paste("spring.kafka.consumer.enable-auto-commit=true").app.commitOnRevoke).toBe(false);
  });

  test("is no config for another client", () => {
    expect(() => paste("spring.kafka.consumer.group-id=a", { client: "kafkajs" })).toThrow(/runs the java client/);
  });
});

describe("Spring Cloud Stream", () => {
  const binding = (name) => `spring.cloud.stream.bindings.${name}.group=${name}\n`;

  test("a binding outranks its defaults, the binder and spring.kafka, in that order", () => {
    expect(readSample("cloud-stream.yml")).toMatchObject({
      concurrency: 2,
      app: { commit: "per-record", commitOnRevoke: true },
      settings: {
        "max.poll.records": 60,
        "session.timeout.ms": 25_000,
        "heartbeat.interval.ms": 2_000,
        "max.poll.interval.ms": 110_000,
        "fetch.max.wait.ms": 400,
        "auto.offset.reset": "earliest",
      },
    });
  });

  test("a key outside `configuration` is dropped, with a warning", () => {
    const file = paste(`${binding("a-in-0")}spring.cloud.stream.kafka.bindings.a-in-0.consumer.max.poll.records=9`);
    expect(file.settings["max.poll.records"]).toBeUndefined();
    expect(file.warnings.join()).toContain("a-in-0.consumer.configuration.max.poll.records");
  });

  test("of two Kafka bindings, one must be picked", () => {
    const text = binding("a-in-0") + binding("b-in-0");
    expect(() => paste(text)).toThrow(/the bindings "a-in-0", "b-in-0"/);
    expect(paste(text, { consumer: "b-in-0" }).settings["group.id"]).toBe("b-in-0");
    expect(paste(`${text}spring.cloud.stream.bindings.b-in-0.binder=rabbit`).settings["group.id"]).toBe("a-in-0");
  });
});

describe("SmallRye", () => {
  test("a channel outranks the connector and kafka.*, and the profile is prod", () => {
    expect(readSample("smallrye.properties")).toMatchObject({
      concurrency: 3,
      pollsWhileBusy: true,
      app: { commit: "async", commitOnRevoke: true },
      settings: { "max.poll.records": 60, "session.timeout.ms": 20_000, "heartbeat.interval.ms": 2_000 },
    });
    expect(readSample("smallrye.properties", { profile: "dev" }).settings["max.poll.records"]).toBe(1);
  });

  test("of two Kafka channels, one must be picked", () => {
    const text = sample("smallrye.properties").replace("smallrye-amqp", "smallrye-kafka");
    expect(() => paste(text)).toThrow(/the channels "scans", "alerts"; pick one with --consumer/);
    expect(paste(text, { consumer: "alerts" }).settings["max.poll.records"]).toBe(300);
  });

  test("is read from variables, where consumers cannot get ids of their own", () => {
    const file = paste(
      "MP_MESSAGING_INCOMING_NEW_SCANS_MAX_POLL_RECORDS=9\nMP_MESSAGING_INCOMING_NEW_SCANS_CONCURRENCY=2",
    );
    expect(file).toMatchObject({ concurrency: 2, settings: { "max.poll.records": 9 } });
    expect(Object.keys(file.unavailable)).toEqual(["group.instance.id"]);
  });
});

test("Kafka Connect: only a worker's consumer.* and a connector's consumer.override.* count", () => {
  expect(Object.keys(readSample("connect-worker.properties").sources)).toEqual(["heartbeat.interval.ms"]);
  expect(readSample("connector.json").settings).toMatchObject({ "max.poll.records": 60, "enable.auto.commit": false });
  const image = "CONNECT_INTERNAL_KEY_CONVERTER=x\nCONNECT_KEY_CONVERTER=x\nCONNECT_CONSUMER_MAX_POLL_RECORDS=9";
  expect(paste(image)).toMatchObject({ framework: "Kafka Connect", settings: { "max.poll.records": 9 } });
});

test("confluent-kafka-javascript has defaults of its own, and librdkafka's keys outrank its kafkaJS block", () => {
  expect(readSample("confluent-javascript.json")).toMatchObject({
    client: "librdkafka",
    settings: { "session.timeout.ms": 30_000, "heartbeat.interval.ms": 2_000, "max.poll.interval.ms": 120_000 },
  });
  const { settings } = paste('{ "kafkaJS": { "rebalanceTimeout": 20000 } }');
  expect(settings).toMatchObject({ "partition.assignment.strategy": ["roundrobin"], "max.poll.interval.ms": 30_000 });
});

test.each([sample("appsettings.json"), sample("csharp.txt"), "Kafka__MaxPollIntervalMs=120000"])(".NET, %#", (text) => {
  expect(paste(text)).toMatchObject({ dialect: "dotnet", settings: { "max.poll.interval.ms": 120_000 } });
});

test.each([
  [`spring.profiles.active=\${STAGE}\nspring.kafka.consumer.group-id=a`, /that profile may hold other settings/],
  ["spring.profiles.active=prod\nspring.kafka.consumer.group-id=a", /profile "prod" has no document here/],
  ["spring.kafka.producer.acks=all", /gives no consumer setting/],
  [
    'mp.messaging.incoming.a.connector="smallrye-kafka"\nmp.messaging.incoming.a.max-poll-records=9',
    /write max.poll.records/,
  ],
  ["kafka.max.poll.records=9\nkafka.threads=4", /give that with --concurrency/],
])("warns of what it cannot use in %j", (text, warning) => expect(paste(text).warnings.join()).toMatch(warning));

test.each([
  ["application.id=totals\nbootstrap.servers=b", /Kafka Streams.*run it as a program/],
  ["ConsumerConfig values:\n\tpartition.assignment.strategy = [a.StreamsPartitionAssignor]", /Kafka Streams/],
  ["spring.kafka.streams.application-id=totals", /Kafka Streams/],
  ["spring.cloud.stream.kafka.streams.binder.applicationId=totals", /Kafka Streams/],
  ["base {\n  max.poll.records = 9\n}", /HOCON.*ConsumerConfig values:/],
  ["[producer]\nclient.id=a\n[consumer]\ngroup.id=a", /INI/],
  ["<beans></beans>", /XML/],
  ["akka.kafka.consumer.kafka-clients.max.poll.records = 9", /Akka/],
  ["micronaut.application.name=a\nkafka.max.poll.records=9", /Micronaut/],
  ["process.roles=broker\ngroup.min.session.timeout.ms=6000", /a broker's config/],
  ['c = KafkaConsumer("scans", group_id="a")', /kafka-python/],
  ['{ "connector.class": "PostgresConnector" }', /is a source/],
  ['{ "kafkaJS": { "session.timeout.ms": 9000 } }', /refuses "session.timeout.ms" inside kafkaJS/],
  ["SPRING_CLOUD_STREAM_BINDINGS_A_CONSUMER_CONCURRENCY=2", /cannot tell which Spring Cloud Stream binding/],
  ["acks=all\nrequest.timeout.ms=9000", /a producer's config/],
  ["quarkus.http.port=80\n%dev.kafka.max.poll.records=9", /names no incoming Kafka channel/],
  ["KAFKA_SESSION_TIMEOUT_MS=9000", /nothing here tells which client/],
  ["kafka.session_timeout=30", /has no unit/],
])("refuses %j", (text, message) => expect(() => paste(text)).toThrow(message));
