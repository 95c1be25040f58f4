import type { Clock, Link, LinkListener, Timer } from "../../protocol/ports.ts";
import type { ExitReason, Signal } from "../play/cluster.ts";

/** What an operating system gives a process: timers and sockets that stand still under SIGSTOP and go with its death. */
export class VirtualProcess implements Clock {
  alive = true;
  /** What is due while it is stopped; null while it runs. */
  #held: (() => void)[] | null = null;
  readonly #links = new Set<Link<never>>();

  constructor(
    private readonly clock: Clock,
    private readonly hooks: { terminate(): void; exited(reason: ExitReason): void },
  ) {}

  nowMs(): number {
    return this.clock.nowMs();
  }

  at(timeMs: number, fire: () => void): Timer {
    let cancelled = false;
    const timer = this.clock.at(timeMs, () => {
      if (this.#held) this.#held.push(() => cancelled || fire());
      else if (this.alive) fire();
    });
    return {
      cancel(): void {
        cancelled = true;
        timer.cancel();
      },
    };
  }

  /** Runs `work` in this process, as soon as the caller has returned. */
  soon(work: () => void): void {
    this.clock.at(this.clock.nowMs(), () => this.#run(work));
  }

  /** Opens a socket in this process, whichever side it is on. */
  socket<In, Out>(raw: Link<Out>, listen: (link: Link<Out>) => LinkListener<In>): LinkListener<In> {
    let open = true;
    const shut = (): void => {
      open = false;
      this.#links.delete(raw);
    };
    this.#links.add(raw);
    const listener = listen({
      send: (message) => {
        if (this.alive) raw.send(message);
      },
      close: () => {
        shut();
        raw.close();
      },
    });
    return {
      message: (message) => {
        if (this.#held) this.#held.push(() => open && listener.message(message));
        else if (this.alive) listener.message(message);
      },
      closed: () =>
        this.#run(() => {
          if (!open) return;
          shut();
          listener.closed();
        }),
    };
  }

  signal(signal: Signal): void {
    if (signal === "SIGKILL") this.exit("killed");
    else if (signal === "SIGTERM") this.soon(this.hooks.terminate);
    else if (signal === "SIGSTOP") this.#held ??= [];
    else {
      const held = this.#held ?? [];
      this.#held = null;
      for (const work of held) this.soon(work);
    }
  }

  exit(reason: ExitReason): void {
    if (!this.alive) return;
    this.alive = false;
    this.#held = null;
    for (const link of this.#links) link.close();
    this.clock.at(this.clock.nowMs(), () => this.hooks.exited(reason));
  }

  #run(work: () => void): void {
    if (this.#held) this.#held.push(work);
    else if (this.alive) work();
  }
}
