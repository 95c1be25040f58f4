import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pack } from "msgpackr";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { type ClientOptions, WebSocket } from "ws";
import { start } from "../../../cli/test-process.ts";
import { childrenOf } from "../../../cli/testing.ts";
import { parseScenario } from "../../../input/scenario/load.ts";
import type { LabEvent } from "../../../model/events.ts";
import { freePort } from "../../../netsim/toxiproxy-server.ts";
import { BadInput } from "../../../util/failures.ts";
import { packagePath } from "../../../util/package.ts";
import { playLive } from "../live-run.ts";
import { readStack, type Stack } from "./compose-stack.ts";
import { openRemoteSite } from "./remote-site.ts";
import { readCredentials } from "./token.ts";

const scratch = mkdtempSync(join(tmpdir(), "rebalance-lab-test-"));
const tokenFile = join(scratch, "token");
const PATIENT = { timeout: 30_000 };
const ignore = (): void => {};

const SCENARIO = `
duration: 60s
topics: { orders: { partitions: 4, rate: 40 } }
coordinator: { group.initial.rebalance.delay.ms: 0 }
members: { worker: { count: 2, config: { heartbeat.interval.ms: 200 } } }
`;

interface TestAgent {
  child: ChildProcess;
  port: number;
}

const started: ChildProcess[] = [];

function cli(args: string[], env = process.env, nodeFlags: string[] = []) {
  const run = start(process.execPath, [...nodeFlags, packagePath("dist", "cli.js"), ...args], { env, cwd: scratch });
  started.push(run.child);
  return run;
}

async function startAgent(port = 0, nodeFlags: string[] = []): Promise<TestAgent> {
  const { child, printed } = cli(["agent", "--port", String(port), "--token-file", tokenFile], process.env, nodeFlags);
  return { child, port: Number(/:(\d+)\./.exec(await printed(/:\d+\./))?.[1]) };
}

function envOf(coordinator: { port: number }, ...members: { port: number }[]): Record<string, string> {
  return {
    REBALANCE_LAB_COORDINATOR_AGENT: `127.0.0.1:${coordinator.port}`,
    REBALANCE_LAB_MEMBER_AGENTS: members.map(({ port }) => `127.0.0.1:${port}`).join(","),
    REBALANCE_LAB_TOKEN_FILE: tokenFile,
  };
}

function dial(env: Record<string, string>, options: Partial<Parameters<typeof openRemoteSite>[1]> = {}) {
  return openRemoteSite(readStack(env) as Stack, { failed: ignore, late: ignore, ...options });
}

/** The scripts that the agent's children run. */
function scriptsOf({ child }: TestAgent): string[] {
  return childrenOf(child).map(({ command }) => /\w+(?=\.cjs)|reaper/.exec(command)?.[0] ?? command);
}

/** Resolves once worker-0 is paused. */
async function startRun(env: Record<string, string>) {
  const file = join(mkdtempSync(join(scratch, "run-")), "long.yaml");
  writeFileSync(file, `${SCENARIO}timeline: [{ at: 100ms, do: pause, target: worker-0 }]`);
  const { child, printed, finished } = cli(["run", file, "--network", "embedded"], { ...process.env, ...env });
  await printed(/\d s .*paus/i);
  return { child, ended: finished };
}

let first: TestAgent;
let second: TestAgent;

beforeAll(async () => {
  [first, second] = await Promise.all([startAgent(), startAgent()]);
});

afterAll(() => {
  for (const child of started) child.kill("SIGKILL");
  rmSync(scratch, { recursive: true });
});

describe("a run on remote agents", () => {
  it("spreads the members, restarts the coordinator, and leaves nothing behind", async () => {
    for (const [name, value] of Object.entries(envOf(first, first, second))) vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
    const timeline = "timeline: [{ at: 100ms, when: stable, do: restart, target: coordinator, signal: kill }]";
    const { scenario } = parseScenario(SCENARIO + timeline, "short.yaml").resolve();
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const events: LabEvent[] = [];
    const options = { kind: "embedded", url: null, seed: 1, signal: stop.signal } as const;
    const played = playLive(scenario, { ...options, event: (event) => events.push(event) });

    await vi.waitFor(() => {
      const exit = events.findIndex((event) => event.type === "process-exited" && event.member === "coordinator");
      expect(exit).toBeGreaterThan(0);
      expect(events.slice(exit).map(({ type }) => type)).toContain("offsets-sampled");
    }, PATIENT);
    // It was dialled twice, and each connection has a reaper.
    expect(scriptsOf(first).sort()).toEqual(["coordinator", "member", "reaper", "reaper"]);
    expect(scriptsOf(second).sort()).toEqual(["member", "reaper"]);
    stop.abort();
    await played;
    expect(events.at(-1)).toMatchObject({ type: "run-ended", reason: "interrupted" });
    expect([first, second].flatMap(scriptsOf)).toEqual([]);
  });

  it("loses its processes, a paused one too, when the runner is killed", async () => {
    const run = await startRun(envOf(first, second));
    expect(scriptsOf(second).sort()).toEqual(["member", "member", "reaper"]);
    run.child.kill("SIGKILL");
    await vi.waitFor(() => expect([first, second].flatMap(scriptsOf)).toEqual([]), PATIENT);
  });

  it.concurrent.each([
    ["SIGKILL", "its connection closed"],
    ["SIGSTOP", "it has not answered for 5 s"],
  ] as const)("ends with exit 3 and the agent's name after its %s", async (signal, cause) => {
    const doomed = await startAgent();
    const run = await startRun(envOf(first, doomed));
    doomed.child.kill(signal);
    const { code, output } = await run.ended;
    expect(output).toMatch(new RegExp(`Lost the member agent .*127.0.0.1:${doomed.port}: ${cause}`));
    expect(code).toBe(3);
  });
});

describe("dialling", () => {
  it("waits for an agent that comes up late, and not for ever", async () => {
    const late = { port: await freePort() };
    await expect(dial(envOf(first, late), { waitMs: 200 })).rejects.toThrow(
      new RegExp(`member agent .*:${late.port} did not come up within 0.2 s: .*ECONNREFUSED`),
    );
    const [site] = await Promise.all([dial(envOf(first, late)), startAgent(late.port)]);
    expect(site.members).toHaveLength(1);
    await site.close();
  });

  it("waits for Toxiproxy too", async () => {
    const env = { ...envOf(first, second), REBALANCE_LAB_TOXIPROXY: `http://127.0.0.1:${await freePort()}` };
    await expect(dial(env, { waitMs: 200 })).rejects.toThrow(/Toxiproxy at .* did not come up within 0.2 s/);
  });

  it.each([2, -2])("refuses an agent whose clock is %d s off", async (seconds) => {
    const shift = `const real = process.hrtime; process.hrtime = () => { const [s, ns] = real(); return [s + ${seconds}, ns]; };`;
    const stranger = await startAgent(0, ["--import", `data:text/javascript,${shift}`]);
    await expect(dial(envOf(first, stranger))).rejects.toThrow(/does not share the runner's monotonic clock/);
  });

  it("says so when the token is another", async () => {
    const other = join(mkdtempSync(join(scratch, "other-")), "token");
    writeFileSync(other, "0".repeat(64));
    const env = { ...envOf(first, second), REBALANCE_LAB_TOKEN_FILE: other };
    await expect(dial(env)).rejects.toThrow(/coordinator agent .* refused the runner's token/);
  });

  it("hears how late a stalled agent carried out an order", async () => {
    const late = vi.fn();
    const site = await dial(envOf(first, second), { late });
    const child = site.coordinator.spawn("coordinator", { message: ignore, exited: ignore });
    first.child.kill("SIGSTOP");
    child.signal("SIGKILL");
    setTimeout(() => first.child.kill("SIGCONT"), 200);
    await site.close();
    expect(late.mock.calls[0]?.[1]).toBeGreaterThan(150);
  });

  it("names a variable that is missing or malformed", () => {
    const env = envOf(first, second);
    expect(readStack({})).toBeNull();
    expect(() => readStack({ ...env, REBALANCE_LAB_TOKEN_FILE: "" })).toThrow(/REBALANCE_LAB_TOKEN_FILE is not set/);
    expect(() => readStack({ ...env, REBALANCE_LAB_MEMBER_AGENTS: "member" })).toThrow(BadInput);
  });
});

describe("an agent", () => {
  const connect = (options: ClientOptions): WebSocket => new WebSocket(`ws://127.0.0.1:${first.port}`, options);
  const headers = (): Record<string, string> => ({ authorization: readCredentials(tokenFile) });

  it("leaves one whole token, however many start together", () => {
    expect(readdirSync(scratch).filter((file) => file.startsWith("token"))).toEqual(["token"]);
    expect(readFileSync(tokenFile, "utf8")).toMatch(/^[0-9a-f]{64}$/);
  });

  it("turns away a caller without the token, and a browser even with it", async () => {
    await expect(once(connect({}), "open")).rejects.toThrow("401");
    await expect(once(connect({ headers: headers(), origin: "http://localhost" }), "open")).rejects.toThrow("403");
  });

  it.each([
    ["another role", pack({ do: "spawn", child: 0, sentMs: 0, role: "program" })],
    ["another signal", pack({ do: "signal", child: 0, sentMs: 0, signal: "SIGUSR1" })],
    ["a torn frame", Buffer.from([0xdc])],
  ])("hangs up on %s", async (_, frame) => {
    const socket = connect({ headers: headers() });
    await once(socket, "open");
    socket.send(frame);
    const [, reason] = await once(socket, "close");
    expect(String(reason)).toContain("only runs the lab's coordinator and members");
  });
});
