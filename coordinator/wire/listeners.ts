import type { Socket } from "node:net";
import type { Advertised, KafkaListening } from "../../ipc/child.ts";
import type { CoordinatorReport } from "../../model/control.ts";
import { FrameSplitter } from "../../protocol/wire/frame-splitter.ts";
import { decodeRequest, encodeReply } from "../../protocol/wire/frames.ts";
import { type BadFrame, MAX_FRAME_BYTES } from "../../protocol/wire/limits.ts";
import { Connection } from "../connection.ts";
import type { Coordinator } from "../coordinator.ts";
import { guarded, socketFlow } from "../sockets.ts";
import { listenForClients, type Order, reachedAt, refuseTls } from "./client-sockets.ts";
import { Deliveries } from "./deliveries.ts";
import { RefusalLog } from "./refusal-log.ts";
import type { WirePorts, WireReply } from "./request.ts";
import { WireHandlers } from "./wire-handlers.ts";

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

  listen(order: Order<"listen-kafka">): Promise<KafkaListening> {
    return listenForClients(order, (socket) => this.#accept(socket, order));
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
    const own = reachedAt(socket);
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
      refuseTls(socket, chunk);
      for (const frame of splitter.push(chunk)) {
        const request = decodeRequest(frame);
        connection.message({ ...request, member: member ?? request.clientId, advertised });
      }
    };
    socket.on("data", guarded(receive, refuse)).on("error", close).on("close", close);
  }
}
