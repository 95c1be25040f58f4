import { join } from "node:path";
import { CurrentRun } from "../analysis/observations/current-run.ts";
import { readLog } from "../analysis/observations/run.ts";
import { type Summary, summarize } from "../analysis/summary.ts";
import { duration, plural } from "../analysis/wording.ts";
import type { ResolvedScenario } from "../input/scenario/load.ts";
import { readInjection } from "../input/scenario/standing.ts";
import { quote } from "../input/wording.ts";
import type { Address } from "../ipc/child.ts";
import { COORDINATOR, type LabEvent } from "../model/events.ts";
import { isRequestFault } from "../model/scenario.ts";
import { isKafkaName } from "../protocol/partitions.ts";
import { checkPlayableOnKafka } from "../runner/kafka/playable.ts";
import type { LiveCluster } from "../runner/live/live-cluster.ts";
import type { LiveOptions } from "../runner/live/live-run.ts";
import type { ScenarioPlayer } from "../runner/play/scenario-player.ts";
import { readEvents } from "../runner/read-events.ts";
import { FILES } from "../runner/run-folder.ts";
import { BadInput, LabFailure } from "../util/failures.ts";
import { describeEnvironment, type Played, playInto } from "./play.ts";
import { asStable, describeState } from "./stable-group.ts";
import type { Injection, Lab, StableGroup } from "./types.ts";

const DEFAULT_TIMEOUT_MS = 60_000;

export interface StandingOptions
  extends Pick<LiveOptions, "kind" | "url" | "seed" | "signal" | "agent" | "kafka">,
    Address {
  /** The address that clients are told to use. By default it is the one at which they reached the lab. */
  advertised?: Address;
  event?(event: LabEvent): void;
}

/** A live run with no members of its own, which lasts until it is ended. */
export class StandingLab implements Omit<Lab, "close"> {
  bootstrap = "";
  /** Where the lab's own members would connect. */
  webSocket = "";
  /** Resolves once clients can connect. */
  readonly ready: Promise<void>;
  /** Resolves once the lab has ended, for whatever reason. */
  readonly played: Promise<Played>;
  readonly #run = new CurrentRun();
  readonly #clients = new Set<string>();
  /** Each fault that is in force, with its step. */
  readonly #faults = new Map<number, number>();
  readonly #waiting = new Set<(event: LabEvent) => void>();
  #cluster: LiveCluster | null = null;
  #player: ScenarioPlayer | null = null;
  #ended: Error | null = null;

  constructor(
    private readonly path: string,
    private readonly resolved: ResolvedScenario,
    { host, port, advertised, seed, event, ...live }: StandingOptions,
  ) {
    const prepared = async (cluster: LiveCluster): Promise<void> => {
      const bound = await cluster.listenKafka({ host, port }, advertised).catch(({ message }: LabFailure) => {
        throw new BadInput(message);
      });
      this.bootstrap = `${host.includes(":") ? `[${host}]` : host}:${bound}`;
      this.webSocket = `ws://${cluster.webSocket.host}:${cluster.webSocket.port}`;
      this.#cluster = cluster;
    };
    const began = (player: ScenarioPlayer): void => {
      this.#player = player;
    };
    const see = (each: LabEvent): void => {
      event?.(each);
      this.#see(each);
    };
    const started = this.#until(({ type }) => type === "coordinator-started");
    this.played = playInto(path, resolved, { seed, live: { ...live, prepared, began, event: see } });
    this.ready = Promise.race([started, this.played]).then(() => {});
  }

  async bootstrapFor(name: string): Promise<string> {
    if (!isKafkaName(name) || name === COORDINATOR)
      throw new BadInput(`A client cannot be named ${quote(name)}: use letters, digits, '.', '_' and '-'.`);
    const { host, port } = await this.#whileOpen(this.#open.cluster.bootstrapOf(name));
    this.#clients.add(name);
    return `${host}:${port}`;
  }

  async inject(fault: Injection): Promise<{ heal(): Promise<void> }> {
    const { player, cluster } = this.#open;
    const action = readInjection(fault, this.resolved.scenario, [...this.#clients]);
    if (cluster.kafka) checkPlayableOnKafka(this.resolved.scenario, [action]);
    const step = player.nextStep;
    // Toxiproxy applies a fault asynchronously, so wait until it has started on every target.
    let links = "link" in action ? new Set(action.targets.map((target) => JSON.stringify(target))).size : 0;
    const inForce =
      links > 0 && this.#until((event) => event.type === "fault-started" && event.step === step && --links === 0);
    player.add(action);
    await inForce;
    const isOver = (): boolean => isRequestFault(action) || ![...this.#faults.values()].includes(step);
    return {
      heal: async () => {
        this.#open.player.heal(step);
        if (!isOver()) await this.#until(isOver);
      },
    };
  }

  async stable(group: string, options: { members?: number; timeoutMs?: number } = {}): Promise<StableGroup> {
    const { members, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
    if (this.#ended) throw this.#ended;
    let found = asStable(this.#run.groups.get(group), members);
    const isStable = (): boolean => {
      found = asStable(this.#run.groups.get(group), members);
      return found !== null;
    };
    if (!found) await this.#until(isStable, timeoutMs);
    if (found) return found;
    const wanted = members === undefined ? "stable" : `stable with ${plural(members, "member")}`;
    throw new Error(
      `Group ${quote(group)} was not ${wanted} within ${duration(timeoutMs)}: it ${describeState(this.#run.groups.get(group))}.`,
    );
  }

  async summary(): Promise<Summary> {
    if (this.#ended) return (await this.played).summary;
    const { player, cluster } = this.#open;
    await this.#whileOpen(new Promise((sampled) => player.sampleCoordinator(sampled)));
    const events = await readEvents(join(this.path, FILES.events));
    events.push({ type: "run-ended", atMs: cluster.clock.nowMs(), reason: "completed", message: null });
    return summarize(readLog(events), describeEnvironment());
  }

  end(): Promise<Played> {
    this.#player?.end("completed");
    return this.played;
  }

  get #open(): { player: ScenarioPlayer; cluster: LiveCluster } {
    if (this.#ended || !this.#player || !this.#cluster) throw this.#ended ?? new BadInput("The lab is not ready.");
    return { player: this.#player, cluster: this.#cluster };
  }

  #see(event: LabEvent): void {
    this.#run.apply(event);
    if (event.type === "fault-started") this.#faults.set(event.id, event.step);
    if (event.type === "fault-ended") this.#faults.delete(event.id);
    if (event.type === "run-ended")
      this.#ended = event.message === null ? new BadInput("The lab is closed.") : new LabFailure(event.message);
    for (const check of this.#waiting) check(event);
  }

  /** Resolves after the event that makes `holds` true, or when the time is up. Rejects if the lab ends first. */
  #until(holds: (event: LabEvent) => boolean, timeoutMs?: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const settle = (): void => {
        this.#waiting.delete(check);
        clearTimeout(timer);
        if (this.#ended) reject(this.#ended);
        else resolve();
      };
      const check = (event: LabEvent): void => void ((this.#ended || holds(event)) && settle());
      const timer = timeoutMs === undefined ? undefined : setTimeout(settle, timeoutMs);
      this.#waiting.add(check);
    });
  }

  async #whileOpen<Result>(work: Promise<Result>): Promise<Result> {
    let done = false;
    const ended = this.#until(() => done).then(() => work);
    return Promise.race([work, ended]).finally(() => {
      done = true;
    });
  }
}
