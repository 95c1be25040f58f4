// Kafka advertises one address, but a member has two links that fail apart. So each member gets a relay that puts
// its own links' ports into the two replies that name brokers. All else passes unchanged.
import { connect, createServer, type Socket } from "node:net";
import type { LinkName } from "../../model/scenario.ts";
import type { Address, LiveNetwork } from "../../netsim/network.ts";
import { listenOnLoopback } from "./broker.ts";

const METADATA = 3;
const FIND_COORDINATOR = 10;
/** OffsetCommit, OffsetFetch, JoinGroup, Heartbeat, LeaveGroup and SyncGroup. */
const GROUP_APIS = [8, 9, 11, 12, 13, 14];

export interface MemberLinks {
  /** What the member must be given as `bootstrap.servers`. */
  bootstrap: string;
  /** The names for `network.inject` and `network.heal`. */
  names: Record<LinkName, string>;
  close(): void;
}

/** Each frame comes with its four bytes of length. */
function onFrames(socket: Socket, handle: (frame: Buffer) => void): void {
  let held = Buffer.alloc(0);
  socket.on("data", (chunk) => {
    held = Buffer.concat([held, chunk]);
    while (held.length >= 4 && held.length >= 4 + held.readUInt32BE(0)) {
      const length = 4 + held.readUInt32BE(0);
      handle(held.subarray(0, length));
      held = held.subarray(length);
    }
  });
}

/** In every version of both replies, the host's last letter is followed by the port as an int32. */
function redirect(reply: Buffer, broker: Address, port: number): void {
  const advertised = Buffer.alloc(broker.host.length + 4, broker.host);
  advertised.writeInt32BE(broker.port, broker.host.length);
  const at = reply.indexOf(advertised);
  if (at >= 0) reply.writeInt32BE(port, at + broker.host.length);
}

/** Opens a member's `coordinator` and `data` links to real Kafka, on a network that listens on 127.0.0.1. */
export async function openLinks(network: LiveNetwork, broker: Address, member: string): Promise<MemberLinks> {
  const portByApi = new Map<number, number>();
  const names = { coordinator: `${member}:coordinator`, data: `${member}:data` };
  const coordinator = await network.open(names.coordinator, broker);
  const relay = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ ...broker, noDelay: true });
    const portByCorrelationId = new Map<number, number>();
    // KafkaJS takes its coordinator's address from the metadata, so its group requests arrive here. It accepts
    // replies in any order, and they can go round by the coordinator link.
    let detour: Socket | undefined;
    const openDetour = (): Socket => {
      const socket = connect({ ...coordinator, noDelay: true });
      onFrames(socket, (reply) => client.write(reply));
      client.on("close", () => socket.end());
      return socket.on("error", () => client.destroy()).on("close", () => client.end());
    };
    onFrames(client, (request) => {
      if (GROUP_APIS.includes(request.readInt16BE(4))) {
        detour ??= openDetour();
        detour.write(request);
        return;
      }
      const port = portByApi.get(request.readInt16BE(4));
      if (port !== undefined) portByCorrelationId.set(request.readInt32BE(8), port);
      upstream.write(request);
    });
    onFrames(upstream, (reply) => {
      const correlationId = reply.readInt32BE(4);
      const port = portByCorrelationId.get(correlationId);
      portByCorrelationId.delete(correlationId);
      if (port !== undefined) redirect(reply, broker, port);
      client.write(reply);
    });
    client.on("error", () => upstream.destroy()).on("close", () => upstream.end());
    upstream.on("error", () => client.destroy()).on("close", () => client.end());
  });
  const data = await network.open(names.data, await listenOnLoopback(relay));
  portByApi.set(METADATA, data.port);
  portByApi.set(FIND_COORDINATOR, coordinator.port);
  return { bootstrap: `${data.host}:${data.port}`, names, close: () => void relay.close() };
}
