// The example Spring Boot service, unchanged, as processes and as containers.
import { randomBytes } from "node:crypto";
import { chmodSync, copyFileSync, mkdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { start, succeed } from "../../cli/test-process.ts";
import { Workbench } from "../../cli/testing.ts";
import { type Engine, openEngine } from "../compose/engine.ts";
import { importJavaStandIn } from "../compose/stand-ins.ts";
import { LIGHT_FLAGS } from "../kafka/jvm.ts";
import { buildExampleImage, EXAMPLE, exampleJar, loggedIds } from "./invoice-service.ts";
import { ownPodman } from "./podman.ts";

const SPRING = ["--env", "spring", "--env", `JAVA_TOOL_OPTIONS=${LIGHT_FLAGS.join(" ")} -Xmx128m`];
const DEPLOY_AND_CRASH = join(EXAMPLE, "deploy-and-crash.yaml");
const PATIENT = { timeout: 30_000, interval: 250 };

const SERVICE = `rebalance-lab-test-${randomBytes(4).toString("hex")}`;
/** The service's image with a shell as its entry point. */
const SHELL = `${SERVICE}-shell`;

/** It ends as soon as one replica has worked off the backlog, however long that takes to boot. */
const BACKLOG = `
duration: 1s
drain: 90s
topics: { orders: { partitions: 2, backlog: 22, records: orders.jsonl }, orders-dlt: { partitions: 2 } }
coordinator: { group.initial.rebalance.delay.ms: 500 }
members: { invoicer: { count: 1, subscribe: [orders], done: { topics: [invoices, orders-dlt] } } }
expect: { records.skipped: 0, lag.final: 0 }
`;

const env: NodeJS.ProcessEnv = { HOST_SECRET: "private", http_proxy: "http://127.0.0.1:1", no_proxy: "*" };
let engine: Engine | undefined;
let java: string[];

/** Runs the command line where it shares its loopback with the engine's containers. */
class EngineBench extends Workbench {
  path = process.env.PATH;

  override start(...args: string[]) {
    return this.startAfter(`PATH='${this.path}'; set -- ${engine?.onItsNetwork.join(" ")} "$@"`, ...args);
  }
}

const bench = new EngineBench(env);
const ask = (command: string, ...args: string[]) => succeed(command, args, { env: { ...process.env, ...env } });
/** Docker may be the user's own, with other containers. Podman has a store of its own. */
const containersOf = (command: string, image: string, ...filters: string[]) =>
  ask(command, "ps", "--all", "--quiet", ...(command === "docker" ? [`--filter=ancestor=${image}`] : []), ...filters);

/** Plays `args` with a `docker` command that runs this shell text first. */
async function playWithDocker(script: string, ...args: string[]) {
  const own = new EngineBench(env);
  try {
    mkdirSync(join(own.folder, "bin"));
    const real = await succeed("which", ["docker"]);
    chmodSync(join(own.folder, own.write("bin/docker", `#!/bin/sh\n${script}\nexec ${real} "$@"\n`)), 0o755);
    own.path = [join(own.folder, "bin"), own.path].join(delimiter);
    return await own.play(...args);
  } finally {
    own.remove();
  }
}

beforeAll(async () => {
  java = ["--", "java", "-jar", await exampleJar()];
  engine = await openEngine({ compose: false, importImages: importJavaStandIn });
  Object.assign(env, engine.env, { ...env }, ownPodman(join(bench.folder, "podman")));
  await buildExampleImage(SERVICE, join(bench.folder, "service"), engine);
  mkdirSync(join(bench.folder, "shell"));
  bench.write("shell/Dockerfile", `FROM ${SERVICE}\nENTRYPOINT []\nSTOPSIGNAL SIGUSR1\n`);
  await ask("docker", "build", "--tag", SHELL, join(bench.folder, "shell"));
  await ask("sh", "-c", `docker save ${SERVICE} ${SHELL} | podman load`);
  copyFileSync(join(EXAMPLE, "orders.jsonl"), join(bench.folder, "orders.jsonl"));
  bench.write("backlog.yaml", BACKLOG);
});

afterAll(async () => {
  if (engine) await start("docker", ["rmi", SHELL, SERVICE], engine).finished;
  await engine?.remove();
  bench.remove();
});

describe("a deploy and a crash", () => {
  it.concurrent.each(["process", "container"])("lose nothing, as a %s", async (kind) => {
    const program = kind === "process" ? java : ["--image", SERVICE];
    const { summary, events, folder } = await bench.play(DEPLOY_AND_CRASH, ...SPRING, ...program);
    expect(summary.reasons).toEqual([]);
    expect(summary.metrics.records).toMatchObject({ skipped: 0, undecided: 0 });
    const exits = events.filter(({ type }) => type === "process-exited");
    expect(exits.map(({ member, reason }) => `${member} ${reason}`)).toEqual([
      "invoicer-0 closed",
      "invoicer-1 killed",
    ]);
    // The deployed replica left by itself, and the two consumers of the killed one were evicted.
    expect(summary.metrics.evictions.sessionTimeout).toBe(2);

    // Two of the file's eleven lines are poison. None was lost, so they count as done.
    const all = (words) => new Set(["invoicer-0", "invoicer-1"].flatMap((each) => loggedIds(folder, each, words)));
    const [deadLettered, received] = [all("dead-lettered"), all("order received")];
    expect(deadLettered.size / (deadLettered.size + received.size)).toBeCloseTo(2 / 11, 1);
    expect(deadLettered.size + received.size).toBeGreaterThan(750);
    if (kind === "container") expect(await containersOf("docker", SERVICE)).toBe("");
  });
});

describe("the service's settings", () => {
  it.concurrent("lose, with the commit-first bug, exactly the orders that it logged and never invoiced", async () => {
    // The link is cut just before the kill, so that no invoice can be stored without its line in the log.
    const timeline =
      "timeline=[{ at: 22s, do: isolate, target: invoicer-1, direction: to-broker }, { at: 23s, do: kill, target: invoicer-1 }]";
    const { code, summary, folder } = await bench.play(
      ...[DEPLOY_AND_CRASH, "--set", timeline, "--set", "duration=24s", "--set", "expect=null"],
      ...[...SPRING, "--env", "INVOICES_INBACKGROUND=true", ...java],
    );
    const handled = new Set([
      ...loggedIds(folder, "invoicer-1", "invoice sent"),
      ...loggedIds(folder, "invoicer-0", "order received"),
    ]);
    const recount = new Set(loggedIds(folder, "invoicer-1", "order received").filter((id) => !handled.has(id)));
    expect(recount.size).toBeGreaterThan(5);
    const lost = readFileSync(join(folder, "lost.jsonl"), "utf8").trimEnd().split("\n");
    expect(lost.map((line) => JSON.parse(line).id).sort()).toEqual([...recount].sort());
    expect([code, summary.metrics.records.skipped]).toEqual([1, recount.size]);
  });

  it.concurrent("follow each variant of a comparison", async () => {
    const variants = `variants:
  eager: { members: { invoicer: { config: { partition.assignment.strategy: roundrobin, session.timeout.ms: 12000 } } } }
  static: { members: { invoicer: { config: { group.instance.id: $member } } } }
  kip848: { members: { invoicer: { config: { group.protocol: consumer, group.remote.assignor: range } } } }`;
    const names = ["eager", "static", "kip848"];
    const { output } = await bench.run(
      ...["compare", bench.write("variants.yaml", BACKLOG + variants), "--out", "compared"],
      ...[...names.flatMap((name) => ["--variant", name]), ...SPRING, ...java],
    );
    const observed = names.map((name, index) => {
      const path = join(bench.folder, "compared", `${index + 1}-${name}-seed-1`, "summary.json");
      return JSON.parse(readFileSync(path, "utf8")).observed.invoicer;
    });
    expect(observed, output).toMatchObject([
      { protocol: "classic", assignors: ["roundrobin"], instanceId: null, sessionTimeoutMs: 12_000, ignored: [] },
      // Spring numbers the id for each of its two consumers, so they do not fence each other.
      { protocol: "classic", instanceId: expect.stringMatching(/^invoicer-0-[01]$/), ignored: [] },
      { protocol: "consumer", assignors: ["range"], instanceId: null, ignored: [] },
    ]);
    expect(output).not.toMatch(/FAIL|FENCED/);
  });
});

describe("other engines", () => {
  const backlog = (): string[] => [join(bench.folder, "backlog.yaml"), "--image", SERVICE, ...SPRING];

  it.concurrent("Podman runs the service", async () => {
    const { summary } = await bench.play(...backlog(), "--engine", "podman");
    expect(summary.reasons).toEqual([]);
    expect(summary.environment.versions.podman).toMatch(/^\d+\./);
  });

  it.concurrent("one in a virtual machine is given its name for the host", async () => {
    // This stands in for Docker Desktop, which forwards that name to the host's loopback.
    const desktop = `case $1 in
      info) exec echo '{"OperatingSystem":"Docker Desktop","ServerVersion":"1"}' ;;
      create) case "$*" in *--network*|*127.0.0.1*) exit 1 ;; esac
        shift; set -- create --network=host --add-host=host.docker.internal:127.0.0.1 "$@" ;;
    esac`;
    expect((await playWithDocker(desktop, ...backlog())).summary.reasons).toEqual([]);
  });
});

/** A scenario for two shell scripts, which never join their group. */
function scriptScenario(duration: string, timeline = ""): string {
  const text = `{ duration: ${duration}, topics: { orders: { partitions: 2 } }, members: { w: { count: 2 } }, timeline: [${timeline}] }`;
  return join(bench.folder, bench.write(`${randomBytes(4).toString("hex")}.yaml`, text));
}

const script = (text: string): string[] => ["--image", SHELL, "--", "sh", "-c", text];

const TICKING = `tick() { read -r uptime _ < /proc/uptime; echo "tick $uptime"; }
trap 'tick; echo stopped; exit 0' USR1
env
echo written >> "$REBALANCE_LAB_ACKS"
while :; do tick; sleep 0.2; done`;

describe.concurrent.each(["docker", "podman"])("under %s", (command) => {
  const run = (...args: string[]) => bench.start("run", "--engine", command, ...args);

  it.sequential("steps act on the container, which gets none of the host's variables", async () => {
    const steps = `{ at: 5s, do: pause, target: w, for: 3s }, { at: 6s, do: stop, target: w-0 },
      { at: 6s, do: restart, target: w-1, signal: kill }, { at: 11s, do: kill, target: w-1 }`;
    const flags = ["--engine", command, "--env", "NAME={member}, 'quoted' $HOME"];
    const { events, folder } = await bench.play(scriptScenario("13s", steps), ...flags, ...script(TICKING));
    const exits = events.filter(({ type }) => type === "process-exited");
    expect(exits.map(({ member, reason }) => `${member} ${reason}`).sort()).toEqual([
      "w-0 closed",
      "w-1 killed",
      "w-1 killed",
    ]);
    // A paused container gets its stop signal only when it resumes.
    expect(exits.find(({ member }) => member === "w-0").atMs).toBeGreaterThan(8_000);
    const log = readFileSync(join(folder, "members", "w-0.log"), "utf8");
    expect(log).toMatch(/stopped\n$/);
    // It printed five times a second, but not during the three seconds of the pause.
    const ticks = Array.from(log.matchAll(/tick (\S+)/g), ([, seconds]) => Number(seconds));
    expect(Math.max(...ticks.slice(1).map((tick, index) => tick - ticks[index]))).toBeGreaterThan(2);
    expect(log).toContain("NAME=w-0, 'quoted' $HOME\n");
    expect(log).toContain("HOSTNAME=w-0\n");
    expect(log).toMatch(/^KAFKA_BOOTSTRAP_SERVERS=127\.0\.0\.1:\d+$/m);
    expect(log).not.toMatch(/HOST_SECRET|http_proxy/);
    expect(readFileSync(join(folder, "members", "w-0.0.acks"), "utf8")).toBe("written\n");
    expect(await containersOf(command, SHELL)).toBe("");
  });

  it.sequential("no container outlives a killed runner, whether it is running or paused", async () => {
    const runner = run(scriptScenario("2m", "{ at: 0, do: pause, target: w-0 }"), ...script(TICKING));
    const exists = async (status: string) =>
      expect(await containersOf(command, SHELL, `--filter=status=${status}`)).not.toBe("");
    try {
      for (const status of ["running", "paused"]) await vi.waitFor(() => exists(status), PATIENT);
    } finally {
      runner.child.kill("SIGKILL");
    }
    await vi.waitFor(async () => expect(await containersOf(command, SHELL)).toBe(""), PATIENT);
  });

  it.sequential("a missing image or command gives one line, and a crash gives the output", async () => {
    const failure = async (...args: string[]) => {
      const { code, stderr } = await run(scriptScenario("1m"), ...args).finished;
      return `${code} ${stderr}`;
    };
    expect(await failure("--image", "absent:1")).toBe(
      `2 --image: ${command} has no image "absent:1". Build or pull it first.\n`,
    );
    expect(await failure("--image", SHELL)).toMatch(/^2 --image: .* has no ENTRYPOINT or CMD\. Give its command.*\n$/);
    expect(await failure("--image", SHELL, "--", "absent")).toMatch(
      /^2 .* cannot start the image .*absent.*not found.*\n$/,
    );
    const { code, stdout } = await run(scriptScenario("1m"), ...script("echo broken >&2; exit 7")).finished;
    expect([code, stdout]).toEqual([1, expect.stringMatching(/with exit code 7\. Its last output:\s+broken\n/)]);
    expect(await containersOf(command, SHELL)).toBe("");
  });
});

it("does not blame the program for a slow start, and removes a container that is created after the end", async () => {
  const slow = '[ "$1" != create ] || sleep 3';
  const { code, summary } = await playWithDocker(slow, scriptScenario("1s"), ...script(TICKING));
  expect([code, summary.reasons[0]]).toEqual([
    3,
    expect.stringMatching(/^The container engine spent .* on starting w-0/),
  ]);
  expect(await containersOf("docker", SHELL)).toBe("");
});
