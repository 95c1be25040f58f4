// Adds the keys for load to a generated scenario: weights, a dependency, failures, workers and CPU limits.
import { seededRandom } from "../ports/random.ts";
import { RandomChoices } from "./random-choices.ts";

type Fields = Record<string, unknown>;

interface GeneratedFile {
  topics: Record<string, { partitions: number }>;
  members: Record<string, Fields>;
  timeline: Fields[];
}

function workersFor(random: RandomChoices, app: Fields): Fields {
  const commit = app.commit === "auto" ? "polled" : random.pick("finished", "finished", "polled");
  // A longer drain could outlast the poll interval at each rebalance, and the group would never settle.
  const workers = {
    count: random.pick(1, 2, 8),
    queue: random.pick(1, 10, 500),
    drain: random.pick("0s", "500ms", "2s"),
  };
  return { workers: { ...workers, commit }, ...(app.commit === "per-record" && { commit: "sync" }) };
}

/** Changes about a third of the files. It has random numbers of its own, so the rest of a seed's scenario stays the same. */
export function addLoad(file: GeneratedFile, seed: number, limits: { untilMs: number; maxFaultMs: number }): void {
  const random = new RandomChoices(seededRandom(seed, "search", "load"));
  if (!random.chance(0.35)) return;
  Object.assign(file, { dependencies: { db: { concurrency: random.int(1, 3) } } });
  for (const topic of Object.values(file.topics)) {
    const weight = topic.partitions > 1 ? random.pick(0, 0.3, 10) : 2;
    if (random.chance(0.5)) Object.assign(topic, { weights: { [random.int(0, topic.partitions - 1)]: weight } });
  }
  for (const [name, pool] of Object.entries(file.members)) {
    const app = pool.app as Fields | undefined;
    if (!app) continue;
    if (random.chance(0.5)) app.uses = "db";
    if (random.chance(0.3)) app.failures = { share: "2%", retries: random.int(0, 2), backoff: "200ms" };
    if (random.chance(0.3)) app.onAssign = { each: "30ms" };
    if (random.chance(0.2)) app.onRevoke = { fixed: "100ms", each: "10ms" };
    if (random.chance(0.5) && pool.client !== "kafkajs") Object.assign(app, workersFor(random, app));
    if (random.chance(0.6)) continue;
    app.cpu = random.pick("30%", "100%");
    const [at, lasting] = [random.duration(0, limits.untilMs), random.duration(100, limits.maxFaultMs)];
    const target = random.pick(name, `${name}-0`);
    file.timeline.push({ at, do: "throttle", target, cpu: random.pick("2%", "20%"), for: lasting });
  }
}
