// The sockets of real Kafka clients, for the coordinator's listeners and the gateway's.
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import type { Address, KafkaListening, KafkaOrder } from "../../ipc/child.ts";
import { BadFrame, MAX_CONNECTIONS } from "../../protocol/wire/limits.ts";

const LISTEN_ERRORS = new Map([
  ["EADDRINUSE", "the port is taken"],
  ["ERR_SOCKET_BAD_PORT", "a port is a whole number up to 65535"],
]);

export type Order<Do> = Extract<KafkaOrder, { do: Do }>;

export async function listenForClients(
  { id: listening, host, port }: Address & { id: string },
  accept: (socket: Socket) => void,
): Promise<KafkaListening> {
  const server = createServer({ noDelay: true }, accept);
  server.maxConnections = MAX_CONNECTIONS;
  try {
    await once(server.listen(port, host), "listening");
    return { listening, port: (server.address() as AddressInfo).port };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const reason = LISTEN_ERRORS.get(code ?? "") ?? message;
    return { listening, error: `Cannot listen for Kafka clients on ${host}:${port}: ${reason}.` };
  }
}

/** The address at which this client reached the listener. */
export function reachedAt(socket: Socket): Address {
  // A dual-stack socket reports an IPv4 address with an IPv6 prefix.
  return { host: socket.localAddress?.replace(/^::ffff:/, "") ?? "", port: socket.localPort ?? 0 };
}

/** A TLS connection starts with a handshake record (22) of major version 3. No valid Kafka frame does. */
export function refuseTls(socket: Socket, chunk: Buffer): void {
  if (socket.bytesRead === chunk.length && chunk[0] === 22 && chunk[1] === 3) {
    throw new BadFrame("The client uses TLS, which the lab does not have. Set security.protocol=PLAINTEXT.");
  }
}
