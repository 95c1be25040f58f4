import { connect } from "node:net";
import type { BrokerConnection } from "../gateway/client/broker-connection.ts";
import type { Address } from "../ipc/child.ts";
import { Code, type ErrorCode, errorName } from "../protocol/errors.ts";
import type { RequestBody } from "../protocol/messages.ts";
import { encodeRequest } from "../protocol/wire/frames.ts";
import { cpuMicros } from "./process.ts";

const MEMBERS = 50;
const BEATS_PER_ROUND = 200;

type Heartbeat = RequestBody<"Heartbeat">;

function heartbeatSender(to: Address, body: Heartbeat, answered: () => void): { send(): void; close(): void } {
  const frame = encodeRequest({ api: "Heartbeat", apiVersion: 4, correlationId: 0, clientId: "worker" }, body);
  const socket = connect({ ...to, noDelay: true }).on("data", answered);
  return { send: () => socket.write(frame), close: () => socket.destroy() };
}

/** Each member has one connection, with one heartbeat in flight. */
export function load(to: Address, pids: number[], members: Heartbeat[]) {
  let left = 0;
  let done: () => void;
  const links = members.map((body) => {
    const link = heartbeatSender(to, body, () => {
      if (--left >= MEMBERS) link.send();
      else if (left === 0) done();
    });
    return link;
  });
  return {
    links,
    async microsPerBeat(): Promise<number> {
      const before = cpuMicros(pids);
      left = MEMBERS * BEATS_PER_ROUND;
      await new Promise<void>((resolve) => {
        done = resolve;
        for (const link of links) link.send();
      });
      return (cpuMicros(pids) - before) / (MEMBERS * BEATS_PER_ROUND);
    },
  };
}

/** A refusal is cheaper than the work, and must not be timed in its place. */
export function accepted<Reply extends { errorCode: ErrorCode }>(reply: Reply): Reply {
  if (reply.errorCode !== Code.NONE) throw new Error(`The server answered ${errorName(reply.errorCode)}.`);
  return reply;
}

async function joinAlone(client: BrokerConnection, groupId: string): Promise<Heartbeat> {
  const join = { groupId, sessionTimeoutMs: 300_000, protocolType: "consumer", protocols: [{ name: "range" }] };
  const { memberId, generationId } = accepted(await client.sendVersion("JoinGroup", 0, join));
  accepted(await client.sendVersion("SyncGroup", 0, { groupId, memberId, generationId }));
  return { groupId, memberId, generationId, groupInstanceId: null };
}

export function joinEachAlone(client: BrokerConnection): Promise<Heartbeat[]> {
  return Promise.all(Array.from({ length: MEMBERS }, (_, index) => joinAlone(client, `group-${index}`)));
}
