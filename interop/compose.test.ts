import { randomBytes } from "node:crypto";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import type { Summary } from "../analysis/summary.ts";
import { type Finished, type Place, type Started, start, succeed } from "../cli/test-process.ts";
import { deservesRetry } from "../cli/testing.ts";
import { packagePath } from "../util/package.ts";
import { type Engine, openEngine } from "./compose/engine.ts";
import { importStandIns } from "./compose/stand-ins.ts";
import { toxiproxyVersion } from "./toxiproxy/build.ts";

/** The first line of a run's narration, which comes once its processes have booted. */
const PLAYING = /\d\.\d s {2}/;
const PATIENT = { timeout: 20_000, interval: 250 };
/** Neither root nor the image's own user. */
const STRANGER_UID = 4321;

function userScenario(duration: string, rest: string): string {
  return `
duration: ${duration}
topics: { orders: { partitions: 6, rate: 60 } }
coordinator: { group.initial.rebalance.delay.ms: 500 }
members: { worker: { count: 3 } }
${rest}
`;
}

const USER_FILES = {
  "wrong.yaml": userScenario("3s", "expect: { evictions.sessionTimeout: 7 }"),
  "short.yaml": userScenario("3s", "variants: { busy: { topics: { orders: { rate: 120 } } } }"),
  "long.yaml": userScenario(
    "2m",
    "timeline: [{ at: 0, do: isolate, target: worker-1 }, { at: 100ms, do: pause, target: worker-0 }]",
  ),
};

const project = `rebalance-lab-test-${randomBytes(4).toString("hex")}`;
const clone = mkdtempSync(join(tmpdir(), `${project}-`));
let engine: Engine | undefined;
let place: Place;

const docker = (...args: string[]): Promise<string> => succeed("docker", args, place);
const compose = (...args: string[]): Started => start("docker", ["compose", ...args], place);
const runner = (...args: string[]): Started => compose("run", "--rm", "runner", ...args);

/** What a fresh clone holds, private to a user whose uid the image cannot know. */
async function makeClone(): Promise<void> {
  const files = await succeed("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: packagePath(),
  });
  for (const file of files.split("\0"))
    if (file && existsSync(packagePath(file))) cpSync(packagePath(file), join(clone, file));
  mkdirSync(join(clone, "mine"));
  for (const [name, text] of Object.entries(USER_FILES)) writeFileSync(join(clone, "mine", name), text);
  await succeed("chmod", ["-R", "go=", clone]);
  if (process.getuid?.() === 0) await succeed("chown", ["-R", `${STRANGER_UID}:${STRANGER_UID}`, clone]);
}

function summaryOf({ output }: Finished): Summary {
  const folder = /Results: (\S+)/.exec(output)?.[1];
  if (!folder) throw new Error(`The run left no results:\n${output}`);
  return JSON.parse(readFileSync(join(clone, folder, "summary.json"), "utf8"));
}

function expectPass(outcome: Finished, scenario: string): void {
  expect(summaryOf(outcome)).toMatchObject({
    scenario,
    reasons: [],
    verdict: "pass",
    mode: "live",
    network: "toxiproxy",
  });
  expect(outcome.code).toBe(0);
}

/** How many member processes each member container holds. */
async function membersPerContainer(): Promise<number[]> {
  const containers = (await docker("compose", "ps", "-q", "member")).split("\n");
  const lists = await Promise.all(containers.map((container) => docker("top", container)));
  return lists.map((list) => list.split("\n").filter((line) => line.includes("member.cjs")).length);
}

beforeAll(async () => {
  await makeClone();
  engine = await openEngine({ compose: true, importImages: importStandIns });
  place = { cwd: clone, env: { ...engine.env, COMPOSE_PROJECT_NAME: project, MEMBER_CONTAINERS: undefined } };
});

afterAll(async () => {
  try {
    if (!engine) return;
    await docker("compose", "down", "--volumes", "--remove-orphans");
    // `down --rmi` removes them all at once, and trips over tags that name one image.
    await docker("image", "rm", "--force", ...["coordinator", "member", "runner"].map((name) => `${project}-${name}`));
  } finally {
    await engine?.remove();
    rmSync(clone, { recursive: true });
  }
});

describe("bundled scenarios, sharing one stack", () => {
  const OTHERS = ["illegal-generation", "max-poll", "network-partition", "coordinator-restart"];
  const runs = new Map<string, Started>();
  let spread: number[];

  beforeAll(async () => {
    const first = compose("run", "--rm", "--build", "runner", "run", "gc-pause");
    runs.set("gc-pause", first);
    await first.printed(PLAYING);
    spread = await membersPerContainer();
    // One boots at a time, since booting is what loads the machine.
    for (const name of OTHERS) {
      const run = runner("run", name);
      runs.set(name, run);
      await run.printed(PLAYING);
    }
  });

  it.each(["gc-pause", ...OTHERS])("passes %s", async (name) => {
    let outcome = await (runs.get(name) as Started).finished;
    for (let attempt = 1; deservesRetry(summaryOf(outcome), attempt); attempt++) {
      // The others' containers booted beside it. This time it has the machine to itself.
      await Promise.all(Array.from(runs.values(), ({ finished }) => finished));
      const again = runner("run", name);
      runs.set(`${name}, attempt ${attempt + 1}`, again);
      outcome = await again.finished;
    }
    expectPass(outcome, name);
  });

  it("spreads the members over the containers", () => {
    expect(spread).toEqual([1, 1, 1]);
  });

  it("gives ./runs and all in it to the clone's owner", () => {
    const paths = ["", ...readdirSync(join(clone, "runs"), { recursive: true, encoding: "utf8" })];
    expect(paths.filter((path) => basename(path) === "report.html")).toHaveLength(runs.size);
    expect(new Set(paths.map((path) => statSync(join(clone, "runs", path)).uid))).toEqual(
      new Set([statSync(clone).uid]),
    );
  });
});

describe("the stack", () => {
  it("runs the Toxiproxy release that the other tests run", async () => {
    expect(await docker("compose", "config", "--images")).toContain(`ghcr.io/shopify/toxiproxy:${toxiproxyVersion()}`);
  });

  it("lets a member container, which is not root, reach Toxiproxy and not the coordinator", async () => {
    const template = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}";
    const coordinator = await docker("inspect", "-f", template, `${project}-coordinator-1`);
    const inside = (service: string, script: string): Promise<string> =>
      docker("exec", `${project}-${service}-1`, "node", "-e", script);
    const dialFrom = (service: string, host: string, port: number): Promise<string> =>
      inside(
        service,
        `const say = (word) => () => { console.log(word); process.exit(); };
         net.connect(${port}, "${host}", say("open")).on("error", say("shut")).setTimeout(1500, say("shut"));`,
      );
    expect(await dialFrom("coordinator", coordinator, 7070)).toBe("open");
    expect(await dialFrom("member", coordinator, 7070)).toBe("shut");
    expect(await dialFrom("member", "toxiproxy", 8474)).toBe("open");
    expect(await inside("member", "console.log(process.getuid())")).toBe("1000");
  });

  it("clears up after a killed runner, which had a member paused and a link held", async () => {
    const name = `${project}-doomed`;
    const run = compose("run", "--rm", "--name", name, "runner", "run", "mine/long.yaml");
    await run.printed(/\d s .*pause/);
    expect(await membersPerContainer()).toEqual([1, 1, 1]);
    await docker("kill", name);
    await run.finished;
    await vi.waitFor(async () => expect(await membersPerContainer()).toEqual([0, 0, 0]), PATIENT);
  });

  it("then plays a user's file, whose failed expectation is exit 1", async () => {
    const outcome = await runner("run", "mine/wrong.yaml").finished;
    const { reasons, assignment } = summaryOf(outcome);
    expect(reasons).toEqual([expect.stringContaining("evictions.sessionTimeout")]);
    expect(Object.keys(assignment)).toHaveLength(3);
    expect(outcome.code).toBe(1);
  });

  it("plays `compare` on the agents too", async () => {
    const comparing = runner("compare", "mine/short.yaml", "--seeds", "1");
    await vi.waitFor(async () => expect(await membersPerContainer()).toEqual([1, 1, 1]), PATIENT);
    const { code, output } = await comparing.finished;
    expect(code, output).toBe(0);
  });

  it("refuses the embedded proxy with exit 2", async () => {
    const { code, output } = await runner("run", "tour", "--network", "embedded").finished;
    expect(output).toContain("only through Toxiproxy");
    expect(code).toBe(2);
  });

  it("ends a run with exit 3 and the name of a lost agent", async () => {
    const run = runner("run", "mine/long.yaml");
    await run.printed(PLAYING);
    await docker("kill", `${project}-member-2`);
    const outcome = await run.finished;
    expect(summaryOf(outcome).reasons[0]).toContain(`Lost the member agent ${project}-member-2 `);
    expect(outcome.output).toContain(`Lost the member agent ${project}-member-2 `);
    expect(outcome.code).toBe(3);
  });

  it("plays the tour on real Kafka with one command", async () => {
    const files = ["-f", "docker-compose.yml", "-f", "docker-compose.kafka.yml"];
    let outcome = await compose(...files, "run", "--rm", "--build", "runner").finished;
    for (let attempt = 1; deservesRetry(summaryOf(outcome), attempt); attempt++)
      outcome = await compose(...files, "run", "--rm", "runner").finished;
    await compose(...files, "rm", "--stop", "--force", "--volumes", "kafka").finished;
    expectPass(outcome, "tour");
    expect(summaryOf(outcome).broker).toBe("kafka");
    expect(outcome.output).not.toContain("differ from the scenario's");
  });

  it("plays the tour on `up`", async () => {
    expectPass(await compose("up", "--exit-code-from", "runner").finished, "tour");
  });
});
