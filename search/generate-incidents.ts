// Adds failovers, refused requests and repeating steps to a generated scenario. It has a random sequence of its own, so
// that the rest of each seed's scenario stays as it was.
import { GROUP_API_NAMES, isModelled, KAFKA_ERRORS, whyImpossible } from "../model/refusals.ts";
import type { ClientName } from "../model/scenario.ts";
import { seededRandom } from "../ports/random.ts";
import { CONSUMER_DEFAULTS } from "../protocol/settings.ts";
import { RandomChoices } from "./random-choices.ts";

type Fields = Record<string, unknown>;

interface ScenarioFile {
  members: Record<string, Fields>;
  timeline: Fields[];
}

/** A member that fails stays down, and a refusal may wait for its request until the faults should be over. */
const FATAL = /_INSTANCE_ID|GROUP_|INVALID_|UNSUPPORTED_/;
/** Requests that a member sends all the time, so that the refusal comes at once. */
const FREQUENT = ["Heartbeat", "ConsumerGroupHeartbeat"];

function refusal(random: RandomChoices, target: string, pool: Fields): Fields | null {
  const config = { ...CONSUMER_DEFAULTS, ...(pool.config as object) };
  const choices = GROUP_API_NAMES.flatMap((request) =>
    KAFKA_ERRORS[request]
      .filter(
        (error) => isModelled(pool.client as ClientName, request, error) && !whyImpossible(request, error, config),
      )
      .filter((error) => FREQUENT.includes(request) || !(FATAL.test(error) || error === "UNKNOWN_MEMBER_ID"))
      .map((error) => ({ request, error })),
  );
  return choices.length > 0 ? { do: "refuse", target, ...random.pick(...choices), count: random.int(1, 3) } : null;
}

export function addIncidents(
  { members, timeline }: ScenarioFile,
  seed: number,
  { untilMs }: { untilMs: number },
): void {
  const random = new RandomChoices(seededRandom(seed, "search-incidents"));
  const [target, pool] = Object.entries(members)[0] as [string, Fields];
  const at = (): string => random.duration(0, untilMs);
  for (let left = random.pick(0, 0, 0, 1, 2); left > 0; left--) {
    const killed = random.chance(0.5) && { signal: "kill", detection: random.duration(0, 9_000) };
    timeline.push({ at: at(), do: "failover", ...killed, loading: random.duration(0, 5_000) });
  }
  const refused = random.chance(0.3) && refusal(random, random.pick(target, `${target}-0`), pool);
  if (refused) timeline.push({ at: at(), ...refused });
  if (random.chance(0.15)) {
    const length = { p50: "300ms", p99: "8s", max: "10s" };
    timeline.push({ at: at(), do: random.pick("pause", "stall", "isolate"), target, pick: 1, for: length });
  }
  // It repeats until the end, so it must be too short to keep the group from settling.
  if (random.chance(0.1)) {
    const repeats = { repeat: random.duration(3_000, 20_000), within: "3s", pick: 1 };
    timeline.push({ at: at(), ...repeats, do: "pause", target, for: { p50: "5ms", p99: "30ms", max: "30ms" } });
  }
}
