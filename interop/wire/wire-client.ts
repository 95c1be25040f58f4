import { once } from "node:events";
import { connect, type Socket } from "node:net";
import type { Address } from "../../ipc/child.ts";
import type { PartialRequest, WireApi, WireReplyBody } from "../../protocol/wire/apis.ts";
import { FrameSplitter } from "../../protocol/wire/frame-splitter.ts";
import { decodeReply, encodeRequest } from "../../protocol/wire/frames.ts";
import { MAX_REPLY_BYTES } from "../../protocol/wire/limits.ts";

/** One connection to any Kafka broker. Requests may overlap; replies come in order. */
export class WireClient {
  readonly #waiting: { resolve(frame: Buffer): void; reject(error: Error): void }[] = [];
  #correlationId = 0;

  static async connect({ host, port }: Address, clientId = "wire-client"): Promise<WireClient> {
    const socket = connect({ host, port, noDelay: true });
    await once(socket, "connect");
    return new WireClient(socket, clientId);
  }

  private constructor(
    private readonly socket: Socket,
    private readonly clientId: string,
  ) {
    const splitter = new FrameSplitter(MAX_REPLY_BYTES);
    socket.on("data", (chunk) => {
      for (const frame of splitter.push(chunk)) this.#waiting.shift()?.resolve(frame);
    });
    // A close follows every error.
    socket.on("error", () => {}).on("close", () => this.#rejectWaiting());
  }

  /** Fields that are left out get Kafka's defaults. Rejects if the connection closes first. */
  async send<A extends WireApi>(api: A, apiVersion: number, body: PartialRequest<A>): Promise<WireReplyBody<A>> {
    const header = { api, apiVersion, correlationId: this.#correlationId++, clientId: this.clientId };
    const request = encodeRequest(header, body);
    const reply = new Promise<Buffer>((resolve, reject) => this.#waiting.push({ resolve, reject }));
    if (this.socket.destroyed) this.#rejectWaiting();
    else this.socket.write(request);
    return decodeReply(header, await reply);
  }

  close(): void {
    this.socket.destroy();
  }

  #rejectWaiting(): void {
    for (const { reject } of this.#waiting.splice(0)) reject(new Error("The connection closed before the reply."));
  }
}
