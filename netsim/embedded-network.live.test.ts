import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { bandwidth, isolate, networkContract, stage } from "./contract.ts";
import { EmbeddedNetwork } from "./embedded-network.ts";
import { liveRig } from "./live-rig.ts";
import { LOOPBACK } from "./network.ts";

const network = new EmbeddedNetwork(1);
afterAll(() => network.close());

describe("the embedded proxy keeps the contract", () => networkContract(() => liveRig(network)));

describe("the embedded proxy", () => {
  it("pushes back on a sender that floods an isolate, and loses nothing", async () => {
    const floodBytes = 64 * 1024 * 1024;
    let receivedBytes = 0;
    const sink = createServer((socket) => socket.on("data", (chunk) => (receivedBytes += chunk.length)));
    await once(sink.listen(0, LOOPBACK), "listening");
    onTestFinished(() => void sink.close());
    const address = await network.open("flood", { host: LOOPBACK, port: (sink.address() as AddressInfo).port });
    network.inject("flood", 1, isolate(), () => {});
    const sender = connect(address).end(Buffer.alloc(floodBytes)).resume();
    await sleep(400);
    expect([sender.writableFinished, receivedBytes]).toEqual([false, 0]);
    network.heal("flood", 1, () => {});
    await once(sender, "close");
    expect(receivedBytes).toBe(floodBytes);
  });

  it("keeps nothing on a thin link for a client that has gone", async () => {
    const sender = createServer({ allowHalfOpen: true });
    await once(sender.listen(0, LOOPBACK), "listening");
    onTestFinished(() => void sender.close());
    const address = await network.open("gone", { host: LOOPBACK, port: (sender.address() as AddressInfo).port });
    network.inject("gone", 1, bandwidth(200_000), () => {});
    const client = connect(address);
    const [socket] = await once(sender, "connection");
    socket.end(Buffer.alloc(64 * 1024 * 1024)).resume();
    await once(client, "data");
    client.resetAndDestroy();
    await once(socket, "close");
    expect(socket.writableFinished).toBe(true);
  });

  it("ends held connections and stops listening when it closes", async () => {
    const own = new EmbeddedNetwork(1);
    const { client, broker, inject, hears, knock } = await stage(liveRig(own));
    await inject(isolate());
    client.send([1]);
    await own.close();
    for (const end of [client, broker, knock()]) await hears(end, ["closed"]);
  });
});
