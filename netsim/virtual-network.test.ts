import { pack } from "msgpackr";
import { describe, expect, it } from "vitest";
import type { LinkFault } from "../model/scenario.ts";
import type { Accept } from "../ports/ports.ts";
import { bandwidth, type DialNotes, isolate, latency, networkContract, type Rig, upTo } from "./contract.ts";
import { VirtualClock } from "./virtual-clock.ts";
import { VirtualNetwork } from "./virtual-network.ts";

function virtualRig(seed = 1): Rig {
  const clock = new VirtualClock();
  const network = new VirtualNetwork(clock, seed);
  return {
    network,
    nowMs: () => clock.nowMs(),
    wait: async (durationMs) => clock.advance(durationMs),
    // The network never looks into a message.
    open: async (link, accept) => network.dial(link, () => accept as Accept | null) as unknown as DialNotes,
  };
}

describe("the virtual network keeps the contract", () => networkContract(virtualRig));

const NOTE = { n: 1, padding: "x".repeat(500) };

/** A connection dialled at 0, and when its broker heard of what. */
async function dialled(seed = 1) {
  const rig = virtualRig(seed);
  const heard: [string, number][] = [];
  const hear = (what: string) => () => heard.push([what, rig.nowMs()]);
  const dial = await rig.open("a", () => {
    hear("accept")();
    return { message: hear("message"), closed: hear("closed") };
  });
  return { rig, heard, link: dial({ message: () => {}, closed: () => {} }) };
}

/** When each of `count` messages sent at 10 ms arrives. */
async function arrivalsMs(faults: LinkFault[], count: number, seed = 1): Promise<number[]> {
  const { rig, heard, link } = await dialled(seed);
  await rig.wait(10);
  for (const [id, fault] of faults.entries()) rig.network.inject("a", id, fault, () => {});
  for (const _ of upTo(count)) link.send(NOTE);
  await rig.wait(10_000);
  return heard.slice(1).map(([, timeMs]) => timeMs);
}

describe("the virtual network", () => {
  it("takes a quarter of a millisecond each way, after a handshake of one round trip", async () => {
    const { rig, heard, link } = await dialled();
    link.send(NOTE);
    await rig.wait(1);
    link.close();
    link.send(NOTE);
    await rig.wait(1);
    expect(heard).toEqual([
      ["accept", 0.25],
      ["message", 0.75],
      ["closed", 1.25],
    ]);
  });

  it("never sends what waited for a handshake that the client gave up on", async () => {
    const { rig, heard, link } = await dialled();
    link.send(NOTE);
    link.close();
    await rig.wait(10);
    expect(heard.map(([what]) => what)).toEqual(["accept", "closed"]);
  });

  it("delays messages side by side, and throttles them one after another by their packed size", async () => {
    expect(await arrivalsMs([latency(100)], 2)).toEqual([110.25, 110.25]);
    expect(await arrivalsMs([latency(100), bandwidth(pack(NOTE).length)], 2)).toEqual([1110.25, 2110.25]);
  });

  it("draws jitter from the seed, within its bounds", async () => {
    const draw = async (seed: number) => (await arrivalsMs([latency(100, "both", 50)], 1, seed))[0] as number;
    const draws = await Promise.all(upTo(100).map(draw));
    expect(await draw(1)).toBe(draws[0]);
    expect(Math.min(...draws)).toSatisfy((timeMs) => timeMs >= 60.25 && timeMs < 70);
    expect(Math.max(...draws)).toSatisfy((timeMs) => timeMs <= 160.25 && timeMs > 150);
  });

  it("is done at once, and asks for the upstream only when a held handshake arrives", () => {
    const clock = new VirtualClock();
    const network = new VirtualNetwork(clock, 1);
    const steps: string[] = [];
    network.inject("a", 1, isolate(), () => steps.push("injected"));
    const upstream = () => {
      steps.push(`asked at ${clock.nowMs()}`);
      return null;
    };
    network.dial("a", upstream)({ message: () => {}, closed: () => steps.push(`refused at ${clock.nowMs()}`) });
    clock.advance(50);
    network.heal("a", 1, () => steps.push("healed"));
    clock.advance(1);
    expect(steps).toEqual(["injected", "healed", "asked at 50.25", "refused at 50.5"]);
  });
});
