// Both listeners of the built coordinator, against clients that misbehave.
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { pack } from "msgpackr";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { BrokerConnection } from "../gateway/client/broker-connection.ts";
import { LabBroker } from "../interop/wire/lab-broker.ts";
import type { Address } from "../ipc/child.ts";
import { Code } from "../protocol/errors.ts";
import { encodeRequest } from "../protocol/wire/frames.ts";
import { MAX_FRAME_BYTES } from "../protocol/wire/limits.ts";

let broker: LabBroker;
let kafka: Address;
let bystander: BrokerConnection;

beforeAll(async () => {
  broker = await LabBroker.start([{ name: "wide", partitions: 5_000 }]);
  kafka = await broker.listen();
  bystander = await BrokerConnection.connect(kafka);
});
afterAll(() => broker.stop());

const LISTENERS = {
  kafka: {
    encode: (api, body) => encodeRequest({ api, apiVersion: 4, correlationId: 0, clientId: "c" }, body),
    async open() {
      const socket = connect(kafka).on("error", () => {});
      await once(socket, "connect");
      return { socket, send: (frame: Buffer) => socket.write(frame) };
    },
    bad: {
      "an oversized frame": Buffer.from("7fffffff", "hex"),
      "a truncated request": Buffer.from("0000000c000c00000000000000000009", "hex"),
      "an unknown API": Buffer.from("0000000a03e70000000000000000", "hex"),
      "an unknown version": Buffer.from("0000000a000c0063000000000000", "hex"),
    },
  },
  websocket: {
    encode: (api, body) => pack({ api, member: "m", clientId: "c", body }),
    async open() {
      const client = new WebSocket(`ws://${broker.webSocket.host}:${broker.webSocket.port}`).on("error", () => {});
      const [[{ socket }]] = await Promise.all([once(client, "upgrade"), once(client, "open")]);
      return { socket: socket as Socket, send: (frame: Buffer) => client.send(frame) };
    },
    bad: {
      "an oversized frame": Buffer.alloc(MAX_FRAME_BYTES + 1),
      "a truncated request": pack({ api: "Heartbeat", member: "m" }).subarray(0, -1),
      "an unknown API": pack({ api: "constructor", member: "m", clientId: "c", body: {} }),
      "a mistyped field": pack({ api: "JoinGroup", member: "m", clientId: "c", body: { protocols: [null] } }),
    },
  },
};

const hungUp = (socket: Socket) => new Promise((resolve) => socket.resume().on("close", resolve));

async function roundTrips(count: number): Promise<void> {
  for (let trip = 0; trip < count; trip++)
    expect((await bystander.sendVersion("ApiVersions", 3, {})).errorCode).toBe(0);
}

describe.for(Object.entries(LISTENERS))("%s", ([name, { encode, open, bad }]) => {
  test.for(Object.keys(bad))("%s costs only its own connection", async (what) => {
    const { socket, send } = await open();
    send(bad[what]);
    await hungUp(socket);
    await roundTrips(1);
  });

  test.for([
    ["far more partitions than exist", "wide", 20_000],
    ["an impossibly long name", "x".repeat(32_000), 10_000],
  ])("a fetch of %s costs only its own connection", async ([, topic, length]) => {
    const { socket, send } = await open();
    send(
      encode("Fetch", { topics: [{ topic, partitions: Array.from({ length }, (_, partition) => ({ partition })) }] }),
    );
    await hungUp(socket);
    await roundTrips(1);
  });

  test("a client that does not read is served no further, until it does", async () => {
    const { socket, send } = await open();
    onTestFinished(() => void socket.destroy());
    socket.pause();
    // Each refused heartbeat is reported, which shows how far the coordinator has got.
    const served = () => broker.reports.filter((report) => report.type === "exchange" && report.group === name).length;
    for (let count = 0; count < 300; count++) {
      send(encode("Metadata", { topics: null }));
      send(encode("Heartbeat", { groupId: name }));
    }
    await expect.poll(served, { timeout: 30_000 }).toBeGreaterThan(0);
    await roundTrips(200);
    expect(served()).toBeLessThan(200);
    socket.resume();
    await expect.poll(served, { timeout: 30_000 }).toBe(300);
  });

  test("a flood behind a parked request stays with its sender", async () => {
    const { socket, send } = await open();
    onTestFinished(() => void socket.destroy());
    send(encode("Fetch", { maxWaitMs: 600_000 }));
    const frame = encode("SyncGroup", { assignments: [{ assignment: new Uint8Array(2 ** 20) }] });
    for (let count = 0; count < 40; count++) send(frame);
    await roundTrips(500);
    expect(socket.writableLength).toBeGreaterThan(20 * 2 ** 20);
  });
});

test("a taken port is refused in one line", async () => {
  await expect(broker.listen("second", kafka.port)).rejects.toThrow(/:\d+: the port is taken\.$/);
});

test("the built coordinator finds its regular expression engine", async () => {
  const join = { groupId: "regex", memberId: "m", rebalanceTimeoutMs: 1000, topicPartitions: [] };
  const errorFor = async (subscribedTopicRegex: string) =>
    (await bystander.sendVersion("ConsumerGroupHeartbeat", 1, { ...join, subscribedTopicRegex })).errorCode;
  expect(await errorFor("(")).toBe(Code.INVALID_REGULAR_EXPRESSION);
  expect(await errorFor("ord.*")).toBe(Code.NONE);
});

test("a coordinator that is stopped refuses its parked joins first, and reports that", async () => {
  const own = await LabBroker.start([], { "group.initial.rebalance.delay.ms": 60_000 });
  onTestFinished(() => own.stop());
  const client = await BrokerConnection.connect(await own.listen());
  const join = { groupId: "g", sessionTimeoutMs: 60_000, protocolType: "consumer", protocols: [{ name: "range" }] };
  const parked = client.sendVersion("JoinGroup", 0, join);
  await expect.poll(() => own.reports, { timeout: 30_000 }).toContainEqual(expect.objectContaining({ group: "g" }));
  own.shutDown();
  expect((await parked).errorCode).toBe(Code.NOT_COORDINATOR);
  await expect
    .poll(() => own.reports, { timeout: 30_000 })
    .toContainEqual(expect.objectContaining({ api: "JoinGroup", error: "NOT_COORDINATOR" }));
});
