// Filler for a thin link, between the built coordinator and a member's end of the connection.
import { once } from "node:events";
import { pack, unpack } from "msgpackr";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { LabBroker } from "../interop/wire/lab-broker.ts";
import { webSocketDial } from "../ipc/websocket-dial.ts";

const RECORDS = 1_000;
const topics = [{ topic: "a", partitions: [{ partition: 0, fetchOffset: 0, partitionMaxBytes: 2 ** 30 }] }];
const FETCH = { api: "Fetch", member: "m", clientId: "c", body: { maxWaitMs: 0, topics } };
let broker: LabBroker;

beforeAll(async () => {
  broker = await LabBroker.start([{ name: "a", partitions: 1, backlog: RECORDS, recordBytes: 1000 }]);
  broker.command({ do: "send-payloads", member: "m", on: true });
  broker.command({ do: "sample" });
  await vi.waitUntil(() => broker.reports.some(({ type }) => type === "sampled"), { timeout: 30_000 });
});
afterAll(() => broker.stop());

test("weighs what the records do, in small frames", async () => {
  const client = new WebSocket(`ws://${broker.webSocket.host}:${broker.webSocket.port}`);
  onTestFinished(() => client.terminate());
  const frames: Buffer[] = [];
  client.on("message", (frame: Buffer) => frames.push(frame));
  await once(client, "open");
  client.send(pack(FETCH));
  await expect.poll(() => frames.some((frame) => frame[0] !== 0), { timeout: 30_000 }).toBe(true);
  const { payload } = unpack(frames.pop());
  expect(Buffer.concat([...frames, payload]).length).toBe(RECORDS * 1000);
  expect(payload.length).toBeLessThan(2 ** 16);
});

test("reaches a member as one reply", async () => {
  const reply = await new Promise((message, closed) => {
    const link = webSocketDial(broker.webSocket)({ message, closed });
    onTestFinished(() => link.close());
    link.send(FETCH);
  });
  expect(reply).toMatchObject({ responses: [{ fetchOffset: 0, nextOffset: RECORDS }] });
});
