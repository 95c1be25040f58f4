import { once } from "node:events";
import { connect, type Socket } from "node:net";
import type { Address } from "../../ipc/child.ts";
import { FrameSplitter, writeFrame } from "../../protocol/wire/frame-splitter.ts";
import { ConnectionLost } from "../client/broker-connection.ts";

const CONNECT_TIMEOUT_MS = 3_000;
/** Far above a broker's default `fetch.max.bytes`, which is 55 MiB. */
const MAX_REPLY_FRAME_BYTES = 256 * 2 ** 20;

async function connectToFirst(addresses: Address[]): Promise<Socket> {
  for (const { host, port } of addresses) {
    const socket = connect({ host, port, noDelay: true });
    try {
      await once(socket, "connect", { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) });
      return socket;
    } catch {
      socket.destroy();
    }
  }
  throw new ConnectionLost("no broker can be reached");
}

/** The connection to the broker that stands behind one connection of a client. It carries one request at a time. */
export class Upstream {
  readonly #socket: Promise<Socket>;
  #waiting: { resolve(frame: Buffer): void; reject(error: Error): void } | null = null;

  /** Connects to the first of the addresses that can be reached. `closed` runs when that fails or the connection ends. */
  constructor(addresses: Address[], closed: () => void) {
    this.#socket = connectToFirst(addresses).then((socket) => {
      const splitter = new FrameSplitter(MAX_REPLY_FRAME_BYTES);
      socket.on("data", (chunk) => {
        try {
          for (const frame of splitter.push(chunk)) this.#receive(frame, socket);
        } catch {
          socket.destroy();
        }
      });
      // A close follows every error.
      socket.on("error", () => {});
      socket.on("close", () => {
        if (this.#waiting) this.#waiting.reject(new ConnectionLost("the broker closed the connection"));
        else closed();
      });
      return socket;
    });
    this.#socket.catch(closed);
  }

  /** Frames are without their sizes. If this rejects, with `ConnectionLost`, then `closed` may not run. */
  async exchange(frame: Buffer): Promise<Buffer> {
    const socket = await this.#open();
    return new Promise((resolve, reject) => {
      this.#waiting = { resolve, reject };
      writeFrame(socket, frame);
    });
  }

  /** Sends a request that has no reply. Resolves when the socket has taken it, so that a slow broker slows the client. */
  async send(frame: Buffer): Promise<void> {
    const socket = await this.#open();
    await new Promise((written) => writeFrame(socket, frame, written));
  }

  /** What was sent before still reaches the broker. */
  close(): void {
    this.#socket.then((socket) => socket.destroySoon()).catch(() => {});
  }

  async #open(): Promise<Socket> {
    const socket = await this.#socket;
    if (!socket.writable) throw new ConnectionLost("the connection to the broker has ended");
    return socket;
  }

  #receive(frame: Buffer, socket: Socket): void {
    const waiting = this.#waiting;
    this.#waiting = null;
    if (waiting) waiting.resolve(frame);
    else socket.destroy();
  }
}
