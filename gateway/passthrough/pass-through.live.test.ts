// The pass-through on real sockets, in front of scripted brokers.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { listenOnLoopback } from "../../interop/kafka/broker.ts";
import { emptyTopic } from "../../model/scenario.ts";
import { EmbeddedNetwork } from "../../netsim/embedded-network.ts";
import { Code } from "../../protocol/errors.ts";
import { FrameSplitter } from "../../protocol/wire/frame-splitter.ts";
import { decodeKnownRequest, encodeReply, encodeRequest } from "../../protocol/wire/frames.ts";
import { linkOf } from "../../runner/play/cluster.ts";
import { BrokerConnection } from "../client/broker-connection.ts";
import { TestGateway } from "./testing.ts";

const SPEC = { topics: [emptyTopic("t", 1)], groups: [{ groupId: "g", topics: ["t"] }] };
const BEAT = { groupId: "g" };
const network = new EmbeddedNetwork(1);
afterEach(() => network.close());

/** `answer` returns the body of a reply, or null for none. */
async function scriptedBroker(answer = () => ({})) {
  const received = [];
  const server = createServer((socket) => {
    const splitter = new FrameSplitter(2 ** 24);
    socket.on("error", () => {});
    socket.on("data", async (chunk) => {
      for (const request of splitter.push(chunk).map(decodeKnownRequest)) {
        received.push(request.api);
        const body = await answer(request);
        if (body) socket.write(encodeReply(request, body));
      }
    });
  });
  return { received, server, address: await listenOnLoopback(server.unref()) };
}

function frameOf(api, apiVersion, body) {
  return encodeRequest({ api, apiVersion, correlationId: 0, clientId: "c" }, body);
}

test("a fault on one link covers every broker, also one that appears later, and leaves the other link alone", async () => {
  const brokers = [];
  const first = await scriptedBroker(() => ({ brokers }));
  const later = await scriptedBroker();
  const gateway = new TestGateway([first.address], network, SPEC);
  const bootstrap = await BrokerConnection.connect(await gateway.bootstrapOf("m"));
  brokers.push({ nodeId: 1, ...first.address });
  await bootstrap.sendVersion("Metadata", 12, {});
  network.inject(linkOf("m", "coordinator"), 1, { do: "isolate", direction: "both" }, () => {});
  brokers.push({ nodeId: 2, ...later.address });
  const nodes = (await bootstrap.sendVersion("Metadata", 12, {})).brokers;
  expect(nodes.map(({ nodeId, port }) => [nodeId, gateway.proxies.get(port).link])).toEqual([
    [1, "data"],
    [2, "data"],
    [1_000_001, "coordinator"],
    [1_000_002, "coordinator"],
  ]);

  const clients = await Promise.all(nodes.map((node) => BrokerConnection.connect(node)));
  const held = clients.slice(2).map((client) => client.sendVersion("Heartbeat", 4, BEAT));
  for (const client of clients.slice(0, 2)) await client.sendVersion("Fetch", 12, {});
  expect([first.received, later.received]).toEqual([["Metadata", "Metadata", "Fetch"], ["Fetch"]]);
  network.heal(linkOf("m", "coordinator"), 1, () => {});
  await Promise.all(held);
  expect(later.received).toEqual(["Fetch", "Heartbeat"]);
});

test("the bootstrap address leads to another broker when the first is down", async () => {
  const [down, up] = [await scriptedBroker(), await scriptedBroker()];
  await once(down.server.close(), "close");
  const gateway = new TestGateway([down.address, up.address], network, SPEC);
  await (await BrokerConnection.connect(await gateway.directAddress("m"))).sendVersion("Metadata", 12, {});
  expect(up.received).toEqual(["Metadata"]);
});

test("a refused request never reaches the broker, and its reply waits for the one before it", async () => {
  const broker = await scriptedBroker(({ api }) => sleep(api === "JoinGroup" ? 50 : 0, {}));
  const gateway = new TestGateway([broker.address], network, SPEC);
  gateway.faults.add({ do: "refuse", member: "m", api: "Heartbeat", error: "NOT_COORDINATOR", count: 1 });
  const client = await BrokerConnection.connect(await gateway.directAddress("m"));
  // The client checks each reply's correlation id.
  const replies = await Promise.all(
    ["JoinGroup", "Heartbeat", "Heartbeat"].map((api) => client.sendVersion(api, 4, BEAT)),
  );
  expect(replies.map(({ errorCode }) => errorCode)).toEqual([Code.NONE, Code.NOT_COORDINATOR, Code.NONE]);
  expect(broker.received).toEqual(["JoinGroup", "Heartbeat"]);
});

test.for([
  ["request", []],
  ["reply", ["Heartbeat"]],
])("a dropped %s closes the connection", async ([lose, received]) => {
  const broker = await scriptedBroker();
  const gateway = new TestGateway([broker.address], network, SPEC);
  gateway.faults.add({ do: "drop", member: "m", api: "Heartbeat", lose, count: 1 });
  const client = await BrokerConnection.connect(await gateway.directAddress("m"));
  await expect(client.sendVersion("Heartbeat", 4, BEAT)).rejects.toThrow("closed");
  expect(broker.received).toEqual(received);
  expect(gateway.observed).toEqual(received.map((api) => ({ api, answered: true })));
});

test("all that a producer with acks=0 sent before it closed reaches the broker", async () => {
  const broker = await scriptedBroker(() => null);
  const gateway = new TestGateway([broker.address], network, SPEC);
  const produce = frameOf("Produce", 9, { acks: 0, topicData: [{ name: "t" }] });
  connect(await gateway.directAddress("m")).end(Buffer.concat(Array(200).fill(produce)));
  await vi.waitFor(() => expect(broker.received).toHaveLength(200), 10_000);
});

test("the broker is not asked for more than a client that does not read can take", async () => {
  const records = Buffer.alloc(2 ** 22);
  const broker = await scriptedBroker(() => ({ responses: [{ topic: "t", partitions: [{ records }] }] }));
  const gateway = new TestGateway([broker.address], network, SPEC);
  const socket = connect(await gateway.directAddress("m")).pause();
  socket.write(Buffer.concat(Array(12).fill(frameOf("Fetch", 12, {}))));
  await vi.waitFor(() => expect(broker.received).not.toEqual([]), 10_000);
  await sleep(300);
  expect(broker.received.length).toBeLessThan(6);
  socket.resume();
  await vi.waitFor(() => expect(broker.received).toHaveLength(12), 10_000);
  socket.destroy();
});

test("a client that speaks TLS or SASL is told what to set", async () => {
  const broker = await scriptedBroker();
  const gateway = new TestGateway([broker.address], network, SPEC);
  const address = await gateway.directAddress("m");
  await once(connect(address).end(Buffer.of(22, 3, 1, 0, 0)), "close");
  await (await BrokerConnection.connect(address)).sendVersion("SaslHandshake", 1, {});
  const messages = gateway.reportsOf("request-refused").map(({ message }) => message);
  expect(messages).toEqual([expect.stringMatching(/TLS.*PLAINTEXT/), expect.stringMatching(/SASL.*PLAINTEXT/)]);
  expect(broker.received).toEqual([]);
});

test("an offset that waits for its transaction is no refusal, and a denied one is", async () => {
  const partitions = [Code.UNSTABLE_OFFSET_COMMIT, Code.TOPIC_AUTHORIZATION_FAILED].map((errorCode) => ({ errorCode }));
  const broker = await scriptedBroker(() => ({ topics: [{ name: "t", partitions }] }));
  const gateway = new TestGateway([broker.address], network, SPEC);
  await (await BrokerConnection.connect(await gateway.directAddress("m"))).sendVersion("OffsetFetch", 7, BEAT);
  expect(gateway.reportsOf("request-refused").map(({ error }) => error)).toEqual(["TOPIC_AUTHORIZATION_FAILED"]);
});
