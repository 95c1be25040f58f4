// `--env`, `--image` and `--advertise`, as far as they need no container engine. interop/services/ has the rest.
import { once } from "node:events";
import { chmodSync, mkdirSync, readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { Kafka, logLevel } from "kafkajs";
import { afterAll, expect, test } from "vitest";
import { runScenario } from "../library/index.ts";
import { Workbench } from "./testing.ts";

const bench = new Workbench();
afterAll(() => bench.remove());

const scenario = bench.write(
  "one.yaml",
  "{ duration: 1m, topics: { t: { partitions: 1 } }, members: { w: { count: 1 } } }",
);

test("the library passes variables to the program", async () => {
  const out = join(bench.folder, "out");
  await runScenario(join(bench.folder, scenario), {
    command: ["sh", "-c", 'echo "$WHO $SESSION [$RECORDS]"'],
    env: ["WHO={member}", "SESSION={session.timeout.ms}", "RECORDS={max.poll.records}"],
    set: ["session.timeout.ms=12000"],
    out,
  });
  expect(readFileSync(join(out, "members", "w-0.log"), "utf8")).toBe("w-0 12000 []\n");
});

test.each([
  ["no command", null, 2, "--image needs the docker or podman command, which is not on the PATH."],
  ["an error", "echo Cannot connect >&2; exit 1", 3, "--image: the engine of docker does not answer: Cannot connect"],
  [
    "an error under exit code 0",
    `echo '{"ServerErrors":["Cannot connect"]}'`,
    3,
    "--image: the engine of docker does not answer: Cannot connect",
  ],
])("--image gives one line for %s", async (name, script, code, line) => {
  mkdirSync(join(bench.folder, name));
  if (script) chmodSync(join(bench.folder, bench.write(`${name}/docker`, `#!/bin/sh\n${script}`)), 0o755);
  const { finished } = bench.startAfter(`PATH="$PWD/${name}"`, "run", scenario, "--image", "service");
  expect(await finished).toMatchObject({ code, output: `${line}\n` });
});

test.each([
  [["run", scenario, "--env", "spring"], "--env is for a run of your own program."],
  [["run", scenario, "--image", ""], "--image is empty."],
  [["compare", scenario, "--image", "service", "--sim"], "--sim cannot play your own program"],
  [["serve", "--port", "0", "--advertise", "broker"], '--advertise: "broker" must be host:port'],
  [["serve", "--port", "0", "--advertise", "0.0.0.0:9092"], "clients cannot connect to 0.0.0.0"],
])("%j is refused", async (args, message) => {
  expect(await bench.run(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test("serve --advertise leads clients through a port mapping", async () => {
  let labPort = 0;
  let mapped = 0;
  const mapping = createServer((client) => {
    mapped++;
    pipeline(client, connect(labPort, "127.0.0.1"), client, () => {});
  }).listen(0, "127.0.0.1");
  await once(mapping, "listening");
  const { port } = mapping.address();
  const { child, printed, finished } = bench.start("serve", "--port", "0", "--advertise", `127.0.0.1:${port}`);
  labPort = Number(/Kafka clients: \S+:(\d+), advertised as /.exec(await printed("Recording to"))[1]);
  const admin = new Kafka({ brokers: [`127.0.0.1:${labPort}`], logLevel: logLevel.NOTHING }).admin();
  await admin.connect();
  const { brokers } = await admin.describeCluster();
  await admin.listGroups().finally(() => admin.disconnect());
  mapping.close();
  child.kill("SIGINT");
  expect(brokers).toMatchObject([{ host: "127.0.0.1", port }]);
  expect(mapped).toBeGreaterThan(0);
  expect((await finished).code).toBe(0);
});
