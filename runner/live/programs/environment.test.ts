import { expect, test } from "vitest";
import { readVariables } from "../../../input/program-variables.ts";
import { CONSUMER_DEFAULTS } from "../../../protocol/settings.ts";
import { programEnvironment } from "./environment.ts";

function environment(flags: string[], settings = {}): Record<string, string> {
  const spec = {
    name: "worker-1/0",
    subscribe: { topics: ["orders", "refunds"] },
    settings: { ...CONSUMER_DEFAULTS, ...settings },
    given: Object.keys(settings),
    app: { commit: "auto" },
  };
  return programEnvironment(spec, "127.0.0.1:4000", "acks", readVariables(flags));
}

test.each([
  ["PLAINTEXT://{bootstrap}", "PLAINTEXT://127.0.0.1:4000"],
  ["{member}: {topics} as {group.id}", "worker-1-0: orders,refunds as lab"],
  ["a=b={session.timeout.ms}", "a=b=9000"],
  ["{partition.assignment.strategy}", "org.apache.kafka.clients.consumer.CooperativeStickyAssignor"],
  ["{partition.assignment.strategy:librdkafka}", "cooperative-sticky"],
  ["{partition.assignment.strategy:dotnet}", "CooperativeSticky"],
  ['{"kafka":{"brokers":"{bootstrap}"}}', '{"kafka":{"brokers":"127.0.0.1:4000"}}'],
  [`{{bootstrap}} $${"{HOSTNAME}"}`, `{bootstrap} $${"{HOSTNAME}"}`],
  ["", ""],
  ["{bootstrap} {max.poll.records}", undefined],
  ["{group.instance.id}", undefined],
])("--env 'X=%s'", (value, expected) => {
  const settings = { "session.timeout.ms": 9000, "partition.assignment.strategy": ["cooperative-sticky"] };
  expect(environment([`X=${value}`], settings).X).toBe(expected);
});

test("--env spring sets only the settings that were given, and gives way to the user's variables", () => {
  const variables = environment(["SERVER_PORT=8080", "spring"], { "group.protocol": "consumer" });
  expect(Object.entries(variables).filter(([name]) => name.includes("CONSUMER_PROPERTIES"))).toEqual([
    ["SPRING_KAFKA_CONSUMER_PROPERTIES_BOOTSTRAP_SERVERS", "127.0.0.1:4000"],
    ["SPRING_KAFKA_CONSUMER_PROPERTIES_GROUP_ID", "lab"],
    ["SPRING_KAFKA_CONSUMER_PROPERTIES_GROUP_PROTOCOL", "consumer"],
  ]);
  expect(variables).toMatchObject({ SERVER_PORT: "8080", SPRING_KAFKA_PRODUCER_BOOTSTRAP_SERVERS: "127.0.0.1:4000" });
});

test.each([
  ["X={session.timeout}", '--env "X": unknown placeholder "session.timeout"; did you mean "session.timeout.ms"?'],
  [`X=$${"{bootstrap}"}`, '--env "X": write {bootstrap} without the $'],
  ["X={group.id:go}", '--env "X": after the colon comes one of java, librdkafka, kafkajs, dotnet'],
  ["sprng", `--env: "sprng" must be NAME=value, such as 'BROKERS={bootstrap}', or the word spring.`],
  ["MY KEY=secret", '--env: "MY KEY=…" must be NAME=value'],
])("--env '%s' is refused", (flag, message) => {
  expect(() => readVariables([flag])).toThrow(message);
});
