import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test, vi } from "vitest";
import { packagePath } from "../util/package.ts";
import { livingProcesses, Workbench } from "./testing.ts";

const bench = new Workbench({ WORK_MS: "20" });
afterAll(() => bench.remove());

const node = process.execPath;
const example = (name: string): string => packagePath("examples", name);

function scenario(name: string, changes: object): string {
  const base = {
    duration: "1s",
    topics: { orders: { partitions: 2 }, refunds: { partitions: 1 } },
    members: { worker: {} },
  };
  return bench.write(`${name}.yaml`, JSON.stringify({ ...base, ...changes }));
}

describe("run -- command", () => {
  test.concurrent("a consumer that commits first loses exactly the records that its acks lack", async () => {
    const args = [example("does-it-lose.yaml"), "--", node, example("commit-first-consumer.mjs")];
    const { code, summary, events, folder } = await bench.play(...args);
    const acks = readdirSync(join(folder, "members")).filter((file) => file.endsWith(".acks"));
    const lines = acks.flatMap((file) => readFileSync(join(folder, "members", file), "utf8").match(/.+/g) ?? []);
    const committed = events.flatMap((event) => (event.type === "offsets-final" ? event.committed : []));
    const lost = committed.reduce((sum, offset) => sum + offset) - new Set(lines).size;
    expect(lost).toBeGreaterThan(0);
    expect(summary.metrics.records).toMatchObject({ skipped: lost, duplicated: 0, undecided: 0 });
    // A rebalance also makes it drop its batch, so a slow start decides who loses them.
    expect(summary.findings[0]?.message).toMatch(/last sent to worker-\d, which (was killed|went on without them)/);
    expect(code).toBe(1);
  });

  test.concurrent("what that consumer has in flight when the run ends is no loss", async () => {
    const calm = [
      "--set",
      "timeline=null",
      "--set",
      "duration=10m",
      "--set",
      "members.worker.count=1",
      "--out",
      "calm",
    ];
    const run = bench.start(
      "run",
      example("does-it-lose.yaml"),
      ...calm,
      "--",
      node,
      example("commit-first-consumer.mjs"),
    );
    const read = (...path: string[]): string => readFileSync(join(bench.folder, "calm", ...path), "utf8");
    await vi.waitFor(() => expect(read("members", "worker-0.0.acks").length).toBeGreaterThan(500), 60_000);
    run.child.kill("SIGINT");
    await run.finished;
    expect(read("events.jsonl")).toContain('"in-flight"');
    const summary = JSON.parse(read("summary.json"));
    expect(summary.metrics.records).toMatchObject({ skipped: 0, undecided: 0 });
  });

  test.concurrent("the KafkaJS example loses nothing, also under a wrapper whose child the kill must reach", async () => {
    const wrapped = ["sh", "-c", '"$0" "$1"; true', node, example("kafkajs-consumer.mjs")];
    const { summary } = await bench.play(example("does-it-lose.yaml"), "--", ...wrapped);
    expect(summary.reasons).toEqual([]);
    expect(summary.metrics).toMatchObject({
      records: { skipped: 0 },
      evictions: { sessionTimeout: 1 },
      unrecovered: 0,
      overlapMs: null,
      lag: { final: 0 },
    });
  });
});

describe.concurrent("a program that does not take part", () => {
  test("a program gets only the settings that were given, and fails the run if it never joins", async () => {
    const config = { "partition.assignment.strategy": "sticky", "group.instance.id": "$member" };
    const file = scenario("silent", { duration: "2s", members: { worker: { config, app: { commit: "sync" } } } });
    const script = `echo "$KAFKA_TOPICS $MEMBER_NAME $KAFKA_CONSUMER_CONFIG"; sleep 600.${process.pid}`;
    const { code, summary } = await bench.play(file, "--", "sh", "-c", script);
    const [complaint, output = ""] = summary.reasons[0]?.split("\n") ?? [];
    expect([code, complaint]).toEqual([1, 'The program of worker-0 never joined group "lab". Its last output:']);
    const [topics, member, json = ""] = output.split(" ");
    expect([topics, member]).toEqual(["orders,refunds", "worker-0"]);
    expect(summary.findings.map(({ kind }) => kind)).not.toContain("unowned-partitions");
    expect(JSON.parse(json)).toEqual({
      "group.id": "lab",
      "group.instance.id": "worker-0",
      "partition.assignment.strategy": "org.apache.kafka.clients.consumer.StickyAssignor",
      "enable.auto.commit": "false",
    });
    expect(summary.metrics.records).toMatchObject({ processed: null, duplicated: null, skipped: null });
    expect(livingProcesses().filter(({ command }) => command.includes(`600.${process.pid}`))).toEqual([]);
  });

  test("a program that exits unexpectedly ends the run, with its last output", async () => {
    const file = scenario("crash", { duration: "10m" });
    const { code, summary } = await bench.play(file, "--", "sh", "-c", "echo boom >&2; exit 7");
    expect([code, summary.reasons[0]]).toEqual([
      1,
      "The program of worker-0 exited unexpectedly, with exit code 7. Its last output:\nboom",
    ]);
  });

  const plain = scenario("plain", {});
  const stall = scenario("stall", { timeline: [{ at: 0, do: "stall", target: "worker" }] });
  const orphan = bench.write("orphan.py", "#!/no/such/python\n");
  chmodSync(join(bench.folder, orphan), 0o755);
  test.each([
    [[plain, "--"], "There is no command after --."],
    [[plain, "--", `./${orphan}`], "the interpreter that it names is missing"],
    [[plain, "--", orphan], "write ./orphan.py"],
    [[plain, "--", "A=1", "true"], "put env in front"],
    [[plain, "--", "node x.js"], "leave out the quotes"],
    [[plain, "--", "./missing"], 'Cannot start "./missing": there is no such program.'],
    [[plain, "--", `./${plain}`], "it is not executable"],
    [[plain, "--sim", "--", "true"], "--sim cannot play your own program"],
    [[plain, "true"], "comes last, after --"],
    [[stall, "--", "true"], "stall is not possible"],
    [[scenario("app", { members: { mine: { client: "app" } } })], "Give its command after --"],
  ])("%j is bad input", async (args, message) => {
    const { code, stderr } = await bench.run("run", ...args);
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  });

  test("Compose is refused before any agent is dialled", async () => {
    const stack = ["COORDINATOR_AGENT=127.0.0.1:0", "MEMBER_AGENTS=127.0.0.1:0", "TOKEN_FILE=token"];
    const setup = `export ${stack.map((each) => `REBALANCE_LAB_${each}`).join(" ")}`;
    const { code, stderr } = await bench.startAfter(setup, "run", plain, "--", "true").finished;
    expect([code, stderr]).toEqual([2, expect.stringContaining("cannot run under Compose")]);
  });
});

test("a refused run leaves no folder", () => {
  const runs = join(bench.folder, "runs");
  expect(existsSync(runs) ? readdirSync(runs) : []).toEqual([]);
});
