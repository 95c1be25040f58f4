// Checks `--feed` and `--verify`, which the commands and the library share.
import { LIMITS } from "../input/limits.ts";
import { parseDurationMs } from "../input/values.ts";
import { hasIds, ID_PLACEHOLDER } from "../model/record-ids.ts";
import type { Scenario } from "../model/scenario.ts";
import type { Helpers } from "../runner/live/programs/helper-commands.ts";
import { BadInput } from "../util/failures.ts";

export interface HelperFlags {
  feed?: string;
  verify?: string;
  verifyTimeout?: string;
}

const DEFAULT_VERIFY_TIMEOUT = "60s";

function checkVerifiable({ pools, topics }: Scenario): void {
  const subscribed = new Set(pools.flatMap(({ client, subscribe }) => (client === "app" ? subscribe.topics : [])));
  if (topics.some((topic) => subscribed.has(topic.name) && hasIds(topic))) return;
  throw new BadInput(
    `--verify needs records with ids: give a subscribed topic a records file with ${ID_PLACEHOLDER} in it, or id: key.`,
  );
}

export function helpersFor(scenarios: Scenario[], { feed, verify, verifyTimeout }: HelperFlags): Helpers {
  const withPrograms = scenarios.filter(({ pools }) => pools.some(({ client }) => client === "app"));
  for (const [flag, command] of Object.entries({ "--feed": feed, "--verify": verify })) {
    if (command?.trim() === "") throw new BadInput(`${flag} is empty. Give it a command, or leave it out.`);
    if (command !== undefined && withPrograms.length === 0)
      throw new BadInput(`${flag} is for a run of your own program. Give that program after --.`);
  }
  if (verify === undefined) {
    if (verifyTimeout !== undefined) throw new BadInput("--verify-timeout needs --verify.");
    return { feed };
  }
  const timeoutMs = parseDurationMs(verifyTimeout ?? DEFAULT_VERIFY_TIMEOUT);
  if (!(timeoutMs >= 1 && timeoutMs <= LIMITS.durationMs))
    throw new BadInput("--verify-timeout must be a duration with its unit, such as 30s or 5m.");
  for (const scenario of withPrograms) checkVerifiable(scenario);
  return { feed, verify: { command: verify, timeoutMs } };
}
