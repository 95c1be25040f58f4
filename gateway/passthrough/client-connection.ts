import type { Socket } from "node:net";
import { Connection } from "../../coordinator/connection.ts";
import { guarded, socketFlow } from "../../coordinator/sockets.ts";
import { refuseTls } from "../../coordinator/wire/client-sockets.ts";
import type { Address } from "../../ipc/child.ts";
import type { LinkName } from "../../model/scenario.ts";
import type { Clock } from "../../ports/ports.ts";
import { FrameSplitter, writeFrame } from "../../protocol/wire/frame-splitter.ts";
import { BadFrame } from "../../protocol/wire/limits.ts";
import { LabFailure } from "../../util/failures.ts";
import { ConnectionLost } from "../client/broker-connection.ts";
import type { GatewayContext } from "../context.ts";
import type { Router } from "./addresses.ts";
import { readCall } from "./call.ts";
import { type Outcome, Relay, type RelayParts } from "./relay.ts";
import { Upstream } from "./upstream.ts";

/** Kafka's default `socket.request.max.bytes`. */
const MAX_REQUEST_FRAME_BYTES = 100 * 2 ** 20;

export interface ClientPlace {
  /** Null if the listener is open to any client. */
  member: string | null;
  link: LinkName;
  router: Router;
  /** The brokers to try, in order. */
  brokers: Address[];
}

/** `Connection` serves a queued request from a timer. A real timer would add a millisecond to each pipelined request. */
function withoutDelay(clock: Clock): Clock {
  return {
    nowMs: () => clock.nowMs(),
    at(_, fire) {
      queueMicrotask(fire);
      return { cancel() {} };
    },
  };
}

/**
 * Joins a program's connection to one of its own with a broker. A broker serves a connection's requests one at a time,
 * and so does this. The replies therefore keep their order, also those that the gateway makes up, and no further reply
 * is fetched while the client has not read the last.
 */
export function serveClient(socket: Socket, place: ClientPlace, parts: RelayParts, context: GatewayContext): void {
  const { member, link, router } = place;
  let unanswered = 0;

  const close = (): void => {
    connection.closed();
    upstream.close();
    socket.destroySoon();
  };
  const failed = (error: unknown): void => {
    if (error instanceof BadFrame) parts.refusals.disconnected(member, error);
    // The client sees a lost connection, as it would with a broker that is away, and tries again.
    else if (!(error instanceof ConnectionLost || error instanceof LabFailure)) throw error;
    close();
  };
  const send = (outcome: Outcome): void => {
    unanswered--;
    if (outcome === "disconnect" || (socket.destroyed && (outcome !== "no-reply" || unanswered === 0))) close();
    else if (outcome !== "no-reply") {
      writeFrame(socket, outcome.frame);
      if (outcome.delivered) parts.deliveries.add(outcome.member, outcome.delivered, context.spec.sampleEveryMs);
    }
  };

  const upstream = new Upstream(place.brokers, close);
  const relay = new Relay(parts, { upstream, router, link, failed });
  const flow = socketFlow(socket, socket);
  const connection = new Connection(relay, withoutDelay(context.clock), { send, close, flow });
  const splitter = new FrameSplitter(MAX_REQUEST_FRAME_BYTES);
  const receive = (chunk: Buffer): void => {
    refuseTls(socket, chunk);
    for (const frame of splitter.push(chunk)) {
      unanswered++;
      connection.message(readCall(frame, member));
    }
  };
  // A close follows every error.
  socket.on("data", guarded(receive, failed)).on("error", () => {});
  // What a client sent before it closed still reaches the broker. A producer with `acks=0` relies on that.
  socket.on("close", (hadError) => {
    if (hadError || unanswered === 0 || !relay.isBusy) close();
  });
}
