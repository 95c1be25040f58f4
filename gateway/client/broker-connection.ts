import { once } from "node:events";
import { connect, type Socket } from "node:net";
import type { Address } from "../../ipc/child.ts";
import { KAFKA_APIS, type KafkaApi, type PartialRequest, type WireReplyBody } from "../../protocol/wire/apis.ts";
import { FrameSplitter } from "../../protocol/wire/frame-splitter.ts";
import { decodeReply, encodeRequest, type Header } from "../../protocol/wire/frames.ts";
import { MAX_REPLY_BYTES } from "../../protocol/wire/limits.ts";
import { LabFailure } from "../../util/failures.ts";

const CONNECT_TIMEOUT_MS = 5_000;

/** The connection could not be opened, or it ended before the reply. The message is the reason alone. */
export class ConnectionLost extends Error {}

/** The listener answered in TLS. */
export class ListenerUsesTls extends ConnectionLost {}

export interface SendOptions {
  /** The request is sent in the highest version that both sides know, up to this one. */
  maxVersion?: number;
  /** The connection is closed if the reply takes longer. Without it, the request waits for as long as it is open. */
  timeoutMs?: number;
  /** Replaces the connection's client id for this request. */
  clientId?: string;
}

export function formatAddress({ host, port }: Address): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** A TLS server answers bytes that are not TLS with an alert record (21) of major version 3. */
function startsTlsAlert(chunk: Buffer): boolean {
  return chunk[0] === 21 && chunk[1] === 3;
}

/** One connection to one broker. Requests may overlap, but the broker handles them one at a time and in order. */
export class BrokerConnection {
  /** Resolves when the connection has ended, for whichever reason. */
  readonly closed: Promise<void>;
  readonly #waiting: { resolve(frame: Buffer): void; reject(error: Error): void }[] = [];
  /** The broker's lowest and highest version of each API, by the API's key. */
  readonly #versions = new Map<number, [min: number, max: number]>();
  #lost: ConnectionLost | null = null;
  #correlationId = 0;

  /** Connects and asks the broker for its versions. Rejects with `ConnectionLost`. */
  static async open(address: Address, clientId: string): Promise<BrokerConnection> {
    const socket = connect({ host: address.host, port: address.port, noDelay: true });
    const connection = new BrokerConnection(address, socket, clientId);
    const { apiKeys } = await connection.sendVersion("ApiVersions", 0, {}, { timeoutMs: CONNECT_TIMEOUT_MS });
    for (const { apiKey, minVersion, maxVersion } of apiKeys)
      connection.#versions.set(apiKey, [minVersion, maxVersion]);
    return connection;
  }

  /** Connects and sends nothing, for a caller that chooses every version itself with `sendVersion`. */
  static async connect(address: Address, clientId = "rebalance-lab"): Promise<BrokerConnection> {
    const socket = connect({ host: address.host, port: address.port, noDelay: true });
    await once(socket, "connect");
    return new BrokerConnection(address, socket, clientId);
  }

  private constructor(
    readonly address: Address,
    private readonly socket: Socket,
    private readonly clientId: string,
  ) {
    const splitter = new FrameSplitter(MAX_REPLY_BYTES);
    socket.on("data", (chunk) => {
      if (socket.bytesRead === chunk.length && startsTlsAlert(chunk)) this.#end(new ListenerUsesTls("it uses TLS"));
      try {
        for (const frame of splitter.push(chunk)) this.#waiting.shift()?.resolve(frame);
      } catch {
        this.#endAsNotKafka();
      }
    });
    socket.on("error", ({ code, message }: NodeJS.ErrnoException) => this.#end(new ConnectionLost(code ?? message)));
    socket.on("close", () => this.#end(new ConnectionLost("it closed the connection")));
    this.closed = new Promise((resolve) => socket.on("close", () => resolve()));
  }

  get isOpen(): boolean {
    return this.#lost === null;
  }

  /** The highest version that both the broker and the lab know, or null if there is none. */
  versionOf(api: KafkaApi, maxVersion = Infinity): number | null {
    const { key, versions } = KAFKA_APIS[api];
    const [min, max] = this.#versions.get(key) ?? [Infinity, -1];
    const version = Math.min(max, versions[1], maxVersion);
    return version >= Math.max(min, versions[0]) ? version : null;
  }

  /** Fields that are left out get Kafka's defaults, and fields that the version does not have are not sent. */
  async send<A extends KafkaApi>(
    api: A,
    body: PartialRequest<A>,
    options: SendOptions = {},
  ): Promise<WireReplyBody<A>> {
    const version = this.versionOf(api, options.maxVersion);
    if (version === null)
      throw new LabFailure(`The broker at ${formatAddress(this.address)} has no version of ${api} that the lab knows.`);
    return this.sendVersion(api, version, body, options);
  }

  async sendVersion<A extends KafkaApi>(
    api: A,
    apiVersion: number,
    body: PartialRequest<A>,
    options?: SendOptions,
  ): Promise<WireReplyBody<A>> {
    const { header, frame } = await this.exchange(api, apiVersion, body, options);
    try {
      return decodeReply(header, frame);
    } catch {
      throw this.#endAsNotKafka();
    }
  }

  /** Resolves to the request's header and the reply's bytes. */
  async exchange<A extends KafkaApi>(
    api: A,
    apiVersion: number,
    body: PartialRequest<A>,
    { timeoutMs, clientId = this.clientId }: SendOptions = {},
  ): Promise<{ header: Header<A>; frame: Buffer }> {
    if (this.#lost) throw this.#lost;
    const header = { api, apiVersion, correlationId: this.#correlationId++, clientId };
    this.socket.write(encodeRequest(header, body));
    const reply = new Promise<Buffer>((resolve, reject) => this.#waiting.push({ resolve, reject }));
    const timer =
      timeoutMs && setTimeout(() => this.#end(new ConnectionLost(`no answer within ${timeoutMs / 1000} s`)), timeoutMs);
    return { header, frame: await reply.finally(() => clearTimeout(timer)) };
  }

  close(): void {
    this.#end(new ConnectionLost("the lab closed the connection"));
  }

  #endAsNotKafka(): ConnectionLost {
    return this.#end(new ConnectionLost("its answer is not in Kafka's protocol"));
  }

  #end(reason: ConnectionLost): ConnectionLost {
    this.#lost ??= reason;
    this.socket.destroy();
    for (const { reject } of this.#waiting.splice(0)) reject(this.#lost);
    return this.#lost;
  }
}
