import { setTimeout as sleep } from "node:timers/promises";
import { quote } from "../../../input/wording.ts";
import type { Clock } from "../../../ports/ports.ts";
import { BadInput, LabFailure } from "../../../util/failures.ts";
import type { Signal } from "../../play/cluster.ts";
import type { LocalAgent } from "../local-agent.ts";
import type { LaunchListener } from "../programs/launcher.ts";
import { askEngine, errorLine } from "./engine.ts";
import type { Image } from "./image.ts";

const STATE_EVERY_MS = 200;
/** A start takes time wherever a service runs. Only what it takes beyond this counts as the lab's lateness. */
const USUAL_START_MS = 5_000;
const START_TIMEOUT_MS = 60_000;
const KEPT_ERROR_CHARS = 2_000;

export interface ContainerContext {
  image: Image;
  agent: LocalAgent;
  clock: Clock;
  /** Reports that the engine carried out an order this long after it was due. */
  late(dueMs: number, lateMs: number): void;
  /** Once it is aborted, the run has ended and the reaper removes the container. */
  closed: AbortSignal;
}

interface State {
  Status: string;
  StartedAt: string;
  OOMKilled: boolean;
}

/** An engine gives the year 1 for a container that has never run. */
function hasRun({ StartedAt }: State): boolean {
  return !StartedAt.startsWith("0001");
}

/** One container, from its creation to its removal. */
export class Container {
  #id = "";
  /** The engine's commands run one after the other, so that signals keep their order. */
  #queue: Promise<void> = Promise.resolve();
  #paused = false;
  #stopsWhenResumed = false;
  #killed = false;
  #detached = false;

  constructor(
    created: Promise<string>,
    private readonly listener: LaunchListener,
    private readonly context: ContainerContext,
  ) {
    const dueMs = context.clock.nowMs();
    created.catch(() => {});
    this.#enqueue(async () => {
      this.#id = await created;
      await this.#start(dueMs);
    });
  }

  signal(signal: Signal): void {
    const { clock, late } = this.context;
    this.#enqueue(async () => {
      const dueMs = clock.nowMs();
      if (this.#detached || this.#killed) return;
      try {
        await this.#send(signal);
      } catch (error) {
        // The program may have exited just before the signal.
        if (["running", "paused"].includes((await this.#state()).Status)) throw error;
      }
      late(dueMs, clock.nowMs() - dueMs);
    });
  }

  /** After a command has failed, the run ends, and the later ones are skipped. */
  #enqueue(step: () => Promise<void>): void {
    const { closed } = this.context;
    this.#queue = this.#queue.then(() => (closed.aborted ? undefined : step()));
    this.#queue.catch((error) => closed.aborted || this.listener.startError(error));
  }

  #ask(...args: string[]): Promise<string> {
    return askEngine(this.context.image.engine.command, [...args, this.#id]);
  }

  async #state(): Promise<State> {
    return JSON.parse(await this.#ask("inspect", "--type", "container", "--format", "{{json .State}}"));
  }

  /** The attached command carries the program's output and exit code, but does not say when the program has begun. */
  async #start(dueMs: number): Promise<void> {
    const { image, agent, clock, late, closed } = this.context;
    const { listener } = this;
    const { command } = image.engine;
    if (closed.aborted) return;
    let stderr = "";
    agent.launch(
      [command, "start", "--attach", this.#id],
      {},
      {
        startError: listener.startError,
        output: (bytes, stream) => {
          if (stream === "stderr") stderr = (stderr + bytes.toString()).slice(-KEPT_ERROR_CHARS);
          listener.output(bytes, stream);
        },
        exited: (code) => {
          this.#detached = true;
          this.#enqueue(() => this.#ended(code, errorLine(stderr) ?? "it gave no reason"));
        },
      },
    );
    do {
      await sleep(STATE_EVERY_MS);
      if (clock.nowMs() > dueMs + START_TIMEOUT_MS)
        throw new LabFailure(`${command} did not start a container within ${START_TIMEOUT_MS / 1000} s.`);
    } while (!this.#detached && !closed.aborted && !hasRun(await this.#state()));
    listener.running();
    const lateMs = clock.nowMs() - dueMs - USUAL_START_MS;
    if (lateMs > 0) late(dueMs + USUAL_START_MS, lateMs);
  }

  async #send(signal: Signal): Promise<void> {
    if (signal === "SIGKILL") {
      // Not every engine can kill a paused container, but each can remove one.
      await (this.#paused ? this.#remove() : this.#ask("kill"));
      this.#killed = true;
    } else if (signal === "SIGTERM") {
      // A stopped process gets its SIGTERM when it resumes. Docker would resume the container at once.
      if (this.#paused) this.#stopsWhenResumed = true;
      else await this.#ask("kill", "--signal", this.context.image.stopSignal);
    } else if (this.#paused !== (signal === "SIGSTOP")) {
      await this.#ask(this.#paused ? "unpause" : "pause");
      this.#paused = !this.#paused;
      if (!this.#stopsWhenResumed) return;
      this.#stopsWhenResumed = false;
      await this.#send("SIGTERM");
    }
  }

  /** The attached command also exits if it loses the engine, or cannot start the program. The state tells which. */
  async #ended(code: number | null, lastError: string): Promise<void> {
    const { name, engine } = this.context.image;
    if (this.#killed) this.listener.exited(null, "SIGKILL");
    else {
      const state = await this.#state();
      if (!hasRun(state)) throw this.#startFailure(lastError);
      if (["running", "paused"].includes(state.Status))
        throw new LabFailure(`${engine.command} lost the output of a running container of ${quote(name)}.`);
      this.listener.exited(code, state.OOMKilled ? "SIGKILL, out of memory" : null);
    }
    // If this fails, the reaper removes the container at the end.
    await this.#remove().catch(() => {});
  }

  #startFailure(reason: string): Error {
    const { name, engine } = this.context.image;
    const [, program, why] = /exec: "([^"]*)": (.*?)(?:: unknown|: OCI.*)?$/.exec(reason) ?? [];
    const message = `${engine.command} cannot start the image ${quote(name)}`;
    if (program !== undefined) return new BadInput(`${message}: ${quote(program)}: ${why}.`);
    return new (/executable file|unable to find user/.test(reason) ? BadInput : LabFailure)(`${message}: ${reason}`);
  }

  #remove(): Promise<string> {
    return this.#ask("rm", "--force", "--volumes");
  }
}
