import type { Scheduled, VirtualClock } from "../../netsim/virtual-clock.ts";
import type { Accept, Clock, Link, LinkListener, Timer } from "../../ports/ports.ts";
import type { Reply, Request } from "../../protocol/messages.ts";
import type { ExitReason, Signal } from "../play/cluster.ts";

/** Connects a process to the network. The process uses it as a `Link`, and the network as a `LinkListener`. */
class VirtualSocket<In, Out> implements Link<Out>, LinkListener<In> {
  link: Link<Out> | null = null;
  /** Null once either side has closed. */
  listener: LinkListener<In> | null = null;

  constructor(private readonly process: VirtualProcess) {
    process.sockets.add(this);
  }

  send(message: Out): void {
    this.link?.send(message);
  }

  close(): void {
    this.link?.close();
    this.#shut();
  }

  message(message: In): void {
    const { process } = this;
    if (!process.running) {
      process.run(() => this.listener?.message(message));
      return;
    }
    process.events?.beforeEvent();
    this.listener?.message(message);
    process.events?.afterEvent();
  }

  closed(): void {
    this.process.run(() => {
      const { listener } = this;
      this.#shut();
      listener?.closed();
    });
  }

  #shut(): void {
    this.link = this.listener = null;
    this.process.sockets.delete(this);
  }
}

/** Is told before and after each timer, message or command that a process handles. */
export interface ProcessEvents {
  beforeEvent(): void;
  afterEvent(): void;
}

/** A simulated process: its timers and sockets are suspended by SIGSTOP, and removed when it exits. */
export class VirtualProcess implements Clock {
  alive = true;
  running = true;
  events: ProcessEvents | null = null;
  beforeDeadline: (() => void) | undefined;
  readonly sockets = new Set<Link<never>>();
  /** After SIGCONT, a real process fires these timers before it reads its sockets. */
  readonly #overdueTimers: (() => void)[] = [];
  /** Other work that arrived while the process was stopped. */
  readonly #held: (() => void)[] = [];

  constructor(
    private readonly clock: VirtualClock,
    private readonly hooks: { terminate(): void; exited(reason: ExitReason): void },
  ) {}

  nowMs(): number {
    return this.clock.nowMs();
  }

  at(timeMs: number, fire: () => void): Timer {
    return this.clock.callAt(timeMs, this.#due, fire);
  }

  readonly #due = (fire: () => void, timer: Scheduled): void => {
    if (this.running) this.run(fire);
    else if (this.alive) this.#overdueTimers.push(() => timer.run());
  };

  /** Runs `work` now or, if the process is stopped, when it continues. */
  readonly run = (work: () => void): void => {
    if (this.running) {
      this.events?.beforeEvent();
      work();
      this.events?.afterEvent();
    } else if (this.alive) this.#held.push(work);
  };

  /** Like `run`, once the caller has returned. */
  soon(work: () => void): void {
    this.clock.callAt(this.clock.nowMs(), this.run, work);
  }

  dial<Connection extends Link<Request>>(
    dial: (listener: LinkListener<Reply>) => Connection,
    listener: LinkListener<Reply>,
  ): { socket: Link<Request>; connection: Connection } {
    const socket = new VirtualSocket<Reply, Request>(this);
    socket.listener = listener;
    const connection = dial(socket);
    socket.link = connection;
    return { socket, connection };
  }

  accept(link: Link<Reply>, accept: Accept): LinkListener<Request> {
    const socket = new VirtualSocket<Request, Reply>(this);
    socket.link = link;
    socket.listener = accept(socket);
    return socket;
  }

  signal(signal: Signal): void {
    if (signal === "SIGKILL") this.exit("killed");
    else if (signal === "SIGTERM") this.soon(this.hooks.terminate);
    else this.running = this.alive && signal === "SIGCONT";
    if (this.running) for (const work of [...this.#overdueTimers.splice(0), ...this.#held.splice(0)]) this.soon(work);
  }

  exit(reason: ExitReason): void {
    if (!this.alive) return;
    this.alive = this.running = false;
    for (const socket of this.sockets) socket.close();
    this.clock.at(this.clock.nowMs(), () => this.hooks.exited(reason));
  }
}
