import { expect, test } from "vitest";
import { paste, sample } from "../testing.ts";

const SESSION = { "session.timeout.ms": 9_000 };
const PARCELS = { "group.id": "parcels" };

test.each([
  [sample("python.txt"), "librdkafka", { ...PARCELS, "max.poll.interval.ms": 120_000, "enable.auto.commit": false }],
  [sample("java.txt"), "java", { ...PARCELS, "partition.assignment.strategy": ["roundrobin"], "max.poll.records": 60 }],
  [
    sample("kafkajs.txt"),
    "kafkajs",
    { ...PARCELS, "client.id": "parcels", "rebalance.timeout.ms": 120_000, "auto.offset.reset": "earliest" },
  ],
  ['{"bootstrap.servers": brokers, "session.timeout.ms": "9000"}', "librdkafka", SESSION],
  ['conf["session.timeout.ms"] = 9000', "librdkafka", SESSION],
  ['&kafka.ConfigMap{\n\t"session.timeout.ms": 9000})\nif err != nil {}', "librdkafka", SESSION],
  ['ClientConfig::new()\n  .set("session.timeout.ms", "9000")\n  .create()', "librdkafka", SESSION],
  ["mapOf(ConsumerConfig.SESSION_TIMEOUT_MS_CONFIG to 9_000)", "java", SESSION],
  ["config.SessionTimeoutMs = 9000;", "librdkafka", SESSION],
  ['p.put("session.timeout.ms", 9000);\np.getProperty("max.poll.records", "5");', "java", SESSION],
  ["sessionTimeout: 9000,", "kafkajs", SESSION],
])("reads the literals of paste %#", (text, client, settings) => {
  const file = paste(text);
  expect(file).toMatchObject({ format: "code", client });
  expect(file.settings).toEqual(settings);
});

test.each([
  ['{"auto.offset.reset": options["start"]}', /is an expression/],
  ['{"session.timeout.ms": 9 * 1000}', /is an expression/],
  ['{"session.timeout.ms": 9\n  * 1000}', /is an expression/],
  ['props.put("session.timeout.ms", "9" + "000");', /is an expression/],
  ["kafka.consumer({ sessionTimeout: slow ? 9000 : 6000 })", /is an expression/],
  ['if slow:\n    conf["session.timeout.ms"] = 9000', /follows a condition/],
  ['if (slow) props.put("session.timeout.ms", 9000);', /follows a condition/],
  ["kafka.consumer({ groupId: a })\nkafka.consumer({ groupId: b })", /several different consumers/],
  ['conf["session.timeout.ms"] = 9000\nconf["session.timeout.ms"] = 8000', /several different consumers/],
])("refuses %j", (text, message) => expect(() => paste(text)).toThrow(message));

test("Spring's consumer factory turns auto-commit off", () => {
  const file = paste('p.put("session.timeout.ms", 9000);\nreturn new DefaultKafkaConsumerFactory<>(p);');
  expect(file.app).toMatchObject({ commit: "sync", commitOnRevoke: true });
});

test("a string that only looks like a key is not listed", () => {
  const file = paste("kafka.consumer({ groupId: 'a', password: live ? 'hunter2' : 'x' });\nlogIn('hunter.two', 1);");
  expect(JSON.stringify(file)).not.toContain("hunter");
});

test("says so when the code adds settings from elsewhere", () => {
  expect(paste('Consumer({"group.id": "a", **overrides})').warnings.join()).toContain("adds settings from elsewhere");
});
