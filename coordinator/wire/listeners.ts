import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import type { Advertised, KafkaListening, KafkaOrder } from "../../ipc/child.ts";
import type { CoordinatorReport } from "../../model/control.ts";
import { FrameSplitter } from "../../protocol/wire/frame-splitter.ts";
import { decodeRequest, encodeReply } from "../../protocol/wire/frames.ts";
import { BadFrame, MAX_CONNECTIONS, MAX_FRAME_BYTES } from "../../protocol/wire/limits.ts";
import { Connection } from "../connection.ts";
import type { Coordinator } from "../coordinator.ts";
import { guarded, socketFlow } from "../sockets.ts";
import { Deliveries } from "./deliveries.ts";
import { RefusalLog } from "./refusal-log.ts";
import type { WirePorts, WireReply } from "./request.ts";
import { WireHandlers } from "./wire-handlers.ts";

const LISTEN_ERRORS = new Map([
  ["EADDRINUSE", "the port is taken"],
  ["ERR_SOCKET_BAD_PORT", "a port is a whole number up to 65535"],
]);

type Order<Do> = Extract<KafkaOrder, { do: Do }>;

/** A TLS connection starts with a handshake record (22) of major version 3. No valid Kafka frame does. */
function startsTlsHandshake(chunk: Buffer): boolean {
  return chunk[0] === 22 && chunk[1] === 3;
}

/** The coordinator's Kafka listeners. A listener either belongs to one member's process or is open to any client. */
export class KafkaListeners {
  readonly #advertised = new Map<string, Advertised>();
  readonly #deliveries: Deliveries;
  readonly #refusals: RefusalLog;
  #served: { handlers: WireHandlers; sampleEveryMs: number } | null = null;

  constructor(private readonly ports: WirePorts) {
    this.#deliveries = new Deliveries(ports);
    this.#refusals = new RefusalLog(ports.report);
  }

  /** Until this is called, new connections are closed at once. */
  serve(coordinator: Coordinator): void {
    const handlers = new WireHandlers(coordinator, this.ports, this.#deliveries, this.#refusals);
    this.#served = { handlers, sampleEveryMs: coordinator.spec.sampleEveryMs };
  }

  async listen(order: Order<"listen-kafka">): Promise<KafkaListening> {
    const { id: listening, host, port } = order;
    const server = createServer({ noDelay: true }, (socket) => this.#accept(socket, order));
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

  advertise({ id, data, coordinator }: Order<"advertise">): void {
    this.#advertised.set(id, { data, coordinator });
  }

  /** Call this with every report of the coordinator, so that the listeners know which partitions it grants. */
  observe(report: CoordinatorReport): void {
    this.#deliveries.observe(report);
  }

  /** Reports the deliveries and refusals that are still being merged. */
  flush(): void {
    this.#deliveries.flush();
    this.#refusals.flush();
  }

  #accept(socket: Socket, { id, member }: Order<"listen-kafka">): void {
    if (!this.#served) {
      socket.destroy();
      return;
    }
    const { handlers, sampleEveryMs } = this.#served;
    // A dual-stack socket reports an IPv4 address with an IPv6 prefix.
    const own = { host: socket.localAddress?.replace(/^::ffff:/, "") ?? "", port: socket.localPort ?? 0 };
    const advertised = (): Advertised => this.#advertised.get(id) ?? { data: own, coordinator: own };

    const close = (): void => {
      connection.closed();
      socket.destroy();
    };
    const refuse = (error: BadFrame): void => {
      this.#refusals.disconnected(member, error);
      close();
    };
    const send = ({ request, body, delivered }: WireReply): void => {
      if (body === "disconnect") close();
      else if (body !== "no-reply") socket.write(encodeReply(request, body));
      if (delivered) this.#deliveries.add(request.member, delivered, sampleEveryMs);
    };
    const link = { send: guarded(send, refuse), close, flow: socketFlow(socket, socket) };
    const connection = new Connection(handlers, this.ports.clock, link);

    const splitter = new FrameSplitter(MAX_FRAME_BYTES);
    const receive = (chunk: Buffer): void => {
      if (socket.bytesRead === chunk.length && startsTlsHandshake(chunk)) {
        throw new BadFrame("The client uses TLS, which the lab does not have. Set security.protocol=PLAINTEXT.");
      }
      for (const frame of splitter.push(chunk)) {
        const request = decodeRequest(frame);
        connection.message({ ...request, member: member ?? request.clientId, advertised });
      }
    };
    socket.on("data", guarded(receive, refuse)).on("error", close).on("close", close);
  }
}
