import { randomUUID } from "node:crypto";
import { measuredClock } from "../../ipc/lateness.ts";
import { CONTAINER_ENGINE, type LabEvent } from "../../model/events.ts";
import { firstMembers, type Scenario } from "../../model/scenario.ts";
import { type LiveNetwork, LOOPBACK } from "../../netsim/network.ts";
import { type NetworkOptions, openNetwork } from "../../netsim/open-network.ts";
import { hostTimeMs } from "../../ports/live-clock.ts";
import { BadInput, LabFailure } from "../../util/failures.ts";
import { checkLiveFits } from "../fit/check.ts";
import type { KafkaOptions, KafkaRun } from "../kafka/kafka-run.ts";
import { ScenarioPlayer } from "../play/scenario-player.ts";
import { ContainerLauncher } from "./containers/container-launcher.ts";
import { LiveCluster } from "./live-cluster.ts";
import { LocalAgent } from "./local-agent.ts";
import { startProbes } from "./probes.ts";
import { HelperCommands, type Helpers } from "./programs/helper-commands.ts";
import { type Launcher, processLauncher, type UserProgram } from "./programs/launcher.ts";
import { LossCheck } from "./programs/loss-check.ts";
import { Programs } from "./programs/programs.ts";
import { readStack } from "./remote/compose-stack.ts";
import { openRemoteSite } from "./remote/remote-site.ts";

/** Booting takes a tenth of a second a process, on an idle machine. */
const BOOT_TIMEOUT_MS = { base: 60_000, perMember: 1_000 };

export interface LiveOptions extends Pick<NetworkOptions, "kind" | "url" | "seed"> {
  /** The user's program, for the pools with `client: app`, and the run's folder, which gets its output. */
  program?: UserProgram & { folder: string };
  /** The user's commands that run beside that program. */
  helpers?: Helpers;
  /** The real cluster to play on, in place of the lab's coordinator. */
  kafka?: KafkaOptions;
  /** An agent that the caller has already created. The run closes it. */
  agent?: LocalAgent;
  /** Ends the run early, with its results so far. */
  signal?: AbortSignal;
  /** Called with the network in use, before the processes boot. */
  networkOpened?(network: { kind: LiveNetwork["kind"]; version: string | null }): void;
  /** The processes have booted. If it rejects, the run does not begin. */
  prepared?(cluster: LiveCluster): Promise<void>;
  began?(player: ScenarioPlayer): void;
  /** If it throws a `LabFailure`, the run ends with that. */
  event(event: LabEvent): void;
}

/**
 * Plays a scenario on real processes, and leaves none behind. It rejects if the run could not begin, or the user's
 * program could not be started; after that, a failure of the lab is the log's last event.
 */
export async function playLive(scenario: Scenario, options: LiveOptions): Promise<void> {
  const stack = readStack(process.env);
  if (stack?.toxiproxy && options.kind === "embedded")
    throw new BadInput("Under Compose, members reach the coordinator only through Toxiproxy: leave out --network.");
  if (stack && options.program)
    throw new BadInput(
      "Your own program cannot run under Compose, whose containers do not have it: run the lab locally.",
    );
  if (stack && scenario.standing) throw new BadInput("A standing lab cannot run under Compose: run it locally.");
  let player: ScenarioPlayer | null = null;
  let abandon: (reason: unknown) => void = () => {};
  const abandoned = new Promise<never>((_, reject) => {
    abandon = reject;
  });
  abandoned.catch(() => {});
  const failed = (failure: LabFailure): void =>
    player ? player.end("lab-failure", failure.message) : abandon(failure);
  let refusal: BadInput | null = null;
  const threw = (error: unknown): void => {
    if (error instanceof BadInput) refusal ??= error;
    failed(new LabFailure((error as Error).message));
  };
  // For a standing lab, an interruption is the normal way to end.
  const ending = scenario.standing ? "completed" : "interrupted";
  const interrupted = (): void => (player ? player.end(ending) : abandon(options.signal?.reason));
  const undo: (() => unknown)[] = [() => options.signal?.removeEventListener("abort", interrupted)];
  options.signal?.throwIfAborted();
  options.signal?.addEventListener("abort", interrupted);

  try {
    const clock = measuredClock((lateness) => player?.recorder.lateness("runner", lateness));
    const runId = scenario.topics.some(({ records }) => records) ? randomUUID() : undefined;
    let kafka: KafkaRun | undefined;
    // The steps are undone in reverse, so the run's topics and groups are removed after its processes have ended.
    undo.push(() => kafka?.close());
    const { agent = new LocalAgent() } = options;
    undo.push(() => agent.close());
    if (options.kafka) {
      const { KafkaRun } = await import("../kafka/kafka-run.ts");
      kafka = await KafkaRun.open(scenario, options.kafka, { clock, seed: options.seed, runId: runId ?? "", failed });
    }
    const late = (sentMs: number, lateMs: number): void =>
      player?.recorder.lateness("agent", { smallMs: [], large: [{ dueMs: sentMs - clock.originMs, lateMs }] });
    const remote = stack && (await openRemoteSite(stack, { signal: options.signal, failed, late }));
    undo.push(() => remote?.close());
    const url = options.url ?? stack?.toxiproxy ?? null;
    const network = await openNetwork({ ...options, url, spawned: (pid) => agent.adopt(pid), failed });
    undo.push(() => network.close());
    checkLiveFits(scenario, network.kind);
    options.networkOpened?.(network);

    undo.push(() => clock.stop());
    const site = remote ?? { coordinator: agent, bindHost: LOOPBACK, host: LOOPBACK, members: [agent] };
    const programFailed = (message: string): void => player?.end("program-failed", message);
    const engineLate = (dueMs: number, lateMs: number): void =>
      player?.recorder.lateness(CONTAINER_ENGINE, { smallMs: [], large: [{ dueMs, lateMs }] });
    const launcherOf = (program: UserProgram): Launcher =>
      "image" in program
        ? new ContainerLauncher(program.args, { image: program.image, agent, clock, late: engineLate })
        : processLauncher(agent, program.command);
    const { program } = options;
    const context = program && {
      ...program,
      launcher: launcherOf(program),
      agent,
      clock,
      threw,
      failed: programFailed,
    };
    undo.push(() => context?.launcher.close());
    const helpers = context && new HelperCommands(options.helpers ?? {}, context, options.signal);
    const lossCheck = new LossCheck(runId ?? "", scenario.topics, clock);
    const programs = helpers && new Programs(context, lossCheck, helpers, kafka?.readFor(lossCheck));
    undo.push(() => programs?.close());
    const separatesLinks =
      scenario.standing === true || scenario.timeline.some((step) => "link" in step && step.link !== "all");
    const cluster = new LiveCluster(clock, network, site, failed, separatesLinks, programs, runId, kafka);
    const members = scenario.pools.filter(({ client }) => client !== "app").flatMap(firstMembers);
    const timeoutMs = BOOT_TIMEOUT_MS.base + BOOT_TIMEOUT_MS.perMember * members.length;
    const timeout = setTimeout(
      () => failed(new LabFailure(`The processes did not boot within ${timeoutMs / 1000} s.`)),
      timeoutMs,
    );
    const ready = Promise.all([cluster.prepare(members), kafka?.prepare()])
      .then(() => helpers?.prepare((name) => cluster.directAddress(name)))
      .then(() => options.prepared?.(cluster))
      .then(() => cluster.openProbeLink());
    const probeLink = await Promise.race([ready, abandoned]).finally(() => clearTimeout(timeout));

    await new Promise<void>((ended) => {
      const event = (each: LabEvent): void => {
        try {
          options.event(each);
        } catch (error) {
          if (!(error instanceof LabFailure)) throw error;
          queueMicrotask(() => failed(error));
        }
      };
      player = new ScenarioPlayer(kafka?.scenario ?? scenario, options.seed, cluster, { event, ended });
      clock.originMs = hostTimeMs();
      undo.push(startProbes(clock, probeLink, player));
      player.begin();
      helpers?.startFeed();
      options.began?.(player);
    });
    if (refusal) throw refusal;
  } finally {
    for (const step of undo.reverse()) await step();
  }
}
