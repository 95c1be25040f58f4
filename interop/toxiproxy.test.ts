import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { Toxiproxy } from "toxiproxy-node-client";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { isolate, networkContract, stage, upTo } from "../netsim/contract.ts";
import { liveRig } from "../netsim/live-rig.ts";
import { type LiveNetwork, LOOPBACK } from "../netsim/network.ts";
import { openNetwork } from "../netsim/open-network.ts";
import { ToxiproxyNetwork } from "../netsim/toxiproxy-network.ts";
import { freePort, startToxiproxy } from "../netsim/toxiproxy-server.ts";
import { LabFailure } from "../util/failures.ts";
import { toxiproxyBinDir } from "./toxiproxy/build.ts";

const ignore = (): void => {};

beforeAll(() => void vi.stubEnv("PATH", toxiproxyBinDir()));
afterAll(() => void vi.unstubAllEnvs());

async function open(url: string | null) {
  const pids: number[] = [];
  const failures: string[] = [];
  const spawned = (pid: number) => pids.push(pid);
  const network = await openNetwork({ kind: "auto", url, seed: 1, spawned, failed: (f) => failures.push(f.message) });
  return { network, pids, failures };
}

/** A server that the networks under test did not start. */
async function sharedServer() {
  const server = await startToxiproxy(await freePort(), ignore, ignore);
  onTestFinished(server.release);
  return { ...server, api: new Toxiproxy(server.url) };
}

async function nowhere() {
  return { host: LOOPBACK, port: await freePort() };
}

describe("Toxiproxy keeps the contract", () => {
  let opened: Awaited<ReturnType<typeof open>>;
  beforeAll(async () => {
    opened = await open(null);
    expect(opened.network.kind).toBe("toxiproxy");
  });
  afterAll(async () => {
    await opened.network.close();
    expect(opened.failures).toEqual([]);
  });
  networkContract(() => liveRig(opened.network));
});

describe("a server of the run's own", () => {
  it("leads its own process group, and is gone after close", async () => {
    const { network, pids, failures } = await open(null);
    expect(network.version).toBe("2.11.0");
    expect(pids.map((pid) => process.kill(-pid, 0))).toEqual([true]);
    await network.close();
    expect(() => process.kill(pids[0] as number, 0)).toThrow("ESRCH");
    expect(failures).toEqual([]);
  });

  it("is reported once when it dies", async () => {
    const { network, pids, failures } = await open(null);
    await network.open("a", await nowhere());
    process.kill(pids[0] as number, "SIGKILL");
    await expect.poll(() => failures, { timeout: 10_000 }).not.toEqual([]);
    network.inject("a", 1, isolate(), expect.unreachable);
    await expect(network.open("a", await nowhere())).rejects.toBeInstanceOf(LabFailure);
    await network.close();
    expect(failures).toEqual(["toxiproxy-server ended during the run (killed by SIGKILL)"]);
  });

  it("says so when its port is taken, and does not stay", async () => {
    const squatter = createServer((socket) => socket.destroy()).listen(0, LOOPBACK);
    await once(squatter, "listening");
    onTestFinished(() => void squatter.close());
    const { port } = squatter.address() as AddressInfo;
    const pids: number[] = [];
    await expect(startToxiproxy(port, (pid) => pids.push(pid), ignore)).rejects.toThrow(
      `Cannot start toxiproxy-server: listen tcp ${LOOPBACK}:${port}: bind: address already in use`,
    );
    expect(() => process.kill(pids[0] as number, 0)).toThrow("ESRCH");
  });
});

describe("a shared server", () => {
  it("carries two runs with the same link names, and each removes only its own 600 proxies", async () => {
    const { url, api } = await sharedServer();
    const [first, second] = [await open(url), await open(url)];
    const kept = await stage(liveRig(second.network));
    const upstream = await nowhere();
    const links = [kept.link, ...upTo(599).map(String)];
    const addresses = await Promise.all(links.map((link) => first.network.open(link, upstream)));
    expect(new Set(addresses.map(({ port }) => port)).size).toBe(600);
    await Promise.all(links.slice(0, 50).map((link) => isolated(first.network, link)));
    await kept.transitMs(kept.client, kept.broker);

    await first.network.close();
    expect(Object.values(await api.getAll()).map(({ listen }) => listen.split(":")[0])).toEqual([LOOPBACK]);
    await kept.transitMs(kept.client, kept.broker);

    await kept.inject(isolate());
    kept.client.send([1]);
    await second.network.close();
    await kept.hears(kept.broker, ["closed"]);
    expect(await api.getAll()).toEqual({});
    expect([first, second].flatMap(({ pids, failures }) => [...pids, ...failures])).toEqual([]);
  });

  it("is asked to listen on every address when it is on another host", async () => {
    const createProxy = vi
      .spyOn(Toxiproxy.prototype, "createProxy")
      .mockResolvedValue({ listen: "[::]:4000" } as never);
    onTestFinished(() => createProxy.mockRestore());
    const server = { url: "http://toxiproxy:8474", version: "2.11.0", shared: true, release: async () => {} };
    const address = await new ToxiproxyNetwork(server, ignore).open("a", { host: "coordinator", port: 9092 });
    expect(address).toEqual({ host: "toxiproxy", port: 4000 });
    expect(createProxy.mock.calls).toMatchObject([[{ listen: "0.0.0.0:0", upstream: "coordinator:9092" }]]);
  });

  it("is reported when a fault cannot be injected", async () => {
    const { url, api } = await sharedServer();
    const { network, failures } = await open(url);
    await network.open("a", await nowhere());
    for (const proxy of Object.values(await api.getAll())) await proxy.remove();
    network.inject("a", 1, isolate(), expect.unreachable);
    await expect.poll(() => failures, { timeout: 10_000 }).not.toEqual([]);
    await network.close();
    expect(failures).toEqual([
      `Toxiproxy at ${url} could not inject isolate on a: Request failed with status code 404`,
    ]);
  });

  it("is reported when it goes away between faults", async () => {
    const { url, release } = await sharedServer();
    const { network, failures } = await open(url);
    await network.open("a", await nowhere());
    await release();
    await expect.poll(() => failures, { timeout: 10_000 }).not.toEqual([]);
    await network.close();
    expect(failures).toEqual([expect.stringContaining(`Toxiproxy at ${url} stopped answering: `)]);
  });
});

function isolated(network: LiveNetwork, link: string): Promise<void> {
  return new Promise((done) => network.inject(link, 1, isolate(), done));
}
