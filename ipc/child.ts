// How an agent talks to a process that it started: a stream of msgpack arrays on inherited sockets.
import { Socket } from "node:net";
import type { Readable } from "node:stream";
import { Packr, UnpackrStream } from "msgpackr";
import type {
  CoordinatorCommand,
  CoordinatorReport,
  CoordinatorSpec,
  MemberCommand,
  MemberReport,
  MemberSpec,
} from "../model/control.ts";
import type { LinkName } from "../model/scenario.ts";

/** The file descriptor for orders and reports. In a member, the background thread uses it. */
export const CONTROL_FD = 3;
/** A member's application thread writes its reports here, synchronously, since it is about to block. */
export const APP_REPORT_FD = 4;
/** How a member exits after a fatal error of the consumer. Any other failure is the lab's. */
export const EXIT_CONSUMER_FAILED = 64;

export interface Address {
  host: string;
  port: number;
}

export interface MemberStart {
  do: "begin";
  spec: MemberSpec;
  originMs: number;
  links: Record<LinkName, Address>;
}

export type MemberOrder = MemberStart | MemberCommand;

/** Where a Kafka listener sends its clients, for records and for their group. */
export type Advertised = Record<LinkName, Address>;

export type KafkaOrder =
  /** Port 0 takes a free port. Requests are attributed to `member` or, if that is null, to their client id. */
  | ({ do: "listen-kafka"; id: string; member: string | null } & Address)
  /** Until this comes, a listener advertises the address at which it was reached. */
  | ({ do: "advertise"; id: string } & Advertised)
  /** Answers `ProxyWanted`, with the address at which the member finds the proxy. */
  | ({ do: "use-proxy"; upstreamPort: number } & Address);

/** The gateway asks for a proxy on a member's link, in front of its port for one broker. */
export interface ProxyWanted {
  upstreamPort: number;
  member: string;
  link: LinkName;
}

/** Answers `listen-kafka`, with its `id`. */
export type KafkaListening = { listening: string; port: number } | { listening: string; error: string };

export type CoordinatorOrder =
  /** Port 0 takes a free one. */
  | ({ do: "listen" } & Address)
  | { do: "begin"; spec: CoordinatorSpec; originMs: number }
  | CoordinatorCommand
  | KafkaOrder;

export type ChildMessage =
  /** The coordinator gives the port that it listens on. */
  | { booted: true; port?: number }
  | KafkaListening
  | ProxyWanted
  | { atMs: number; report: MemberReport | CoordinatorReport };

/** The packer for one stream. It sends the keys of each shape of object once. */
export function valuePacker<Value>(): (values: Value[]) => Buffer {
  const packr = new Packr({ sequential: true });
  return (values) => packr.pack(values);
}

/** Drops an incomplete last value, which a writer leaves if it is killed while writing. */
export function readValues<Value>(stream: Readable, each: (value: Value) => void): void {
  stream
    .pipe(new UnpackrStream())
    .on("data", (values: Value[]) => {
      for (const value of values) each(value);
    })
    .on("error", (error: Error & { incomplete?: boolean }) => {
      if (!error.incomplete) throw error;
    });
}

/** Opens the child's end of the control socket. `orphaned` runs when the agent is gone. */
export function openControl<Order>(
  onOrder: (order: Order) => void,
  orphaned: () => void,
): (messages: ChildMessage[]) => void {
  const socket = new Socket({ fd: CONTROL_FD });
  const pack = valuePacker<ChildMessage>();
  readValues(socket, onOrder);
  socket.on("close", orphaned).on("error", orphaned);
  return (messages) => socket.write(pack(messages));
}
