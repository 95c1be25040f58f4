// Applies changes as the user would: it prints them in the user's format, and reads the result back. That is played.
import { isDeepStrictEqual } from "node:util";
import { stringify } from "yaml";
import type { ConsumerConfigFile } from "../input/config-file/read.ts";
import { writeConsumerConfig } from "../input/config-file/write.ts";
import { parseScenario } from "../input/scenario/load.ts";
import { CONSUMER_KEYS } from "../input/setting-values.ts";
import type { ConfigChanges, SettingKey } from "../model/spelling.ts";
import { BadInput } from "../util/failures.ts";
import { ownPools } from "./experiment.ts";
import { consumerOf, type Setup } from "./setup.ts";

/** The commit mode stands for enable.auto.commit. The keys are sorted, so that equal configs share their runs. */
export function playedSettings(settings: Setup["settings"]): Setup["settings"] {
  const keys = CONSUMER_KEYS.filter((key) => settings[key] !== undefined && key !== "enable.auto.commit");
  return Object.fromEntries(keys.map((key) => [key, settings[key]]));
}

export interface Config {
  setup: Setup;
  /** The user's config as it is, or with the changes applied. */
  file: ConsumerConfigFile;
}

export interface ChangedConfig extends Config {
  /** Only the settings that differ from today's. */
  changes: ConfigChanges;
  block: string;
  applicationChanges: string[];
}

/** Throws BadInput with the reason if the config cannot hold the changes, or the client would refuse them. */
export function applyChanges({ setup, file }: Config, wanted: ConfigChanges): ChangedConfig {
  const inForce = consumerOf(setup).settings;
  const differs = ([key, value]: [string, unknown]): boolean =>
    value === null ? key in setup.settings : !isDeepStrictEqual(value, inForce[key as SettingKey]);
  const changes: ConfigChanges = Object.fromEntries(Object.entries(wanted).filter(differs));
  if (file.pollsWhileBusy && "max.poll.records" in changes) {
    throw new BadInput(`${file.framework} polls on while it works, so the size of a poll does not hold anything up.`);
  }
  const { block, applicationChanges, readBack } = writeConsumerConfig(changes, file);
  if (!isDeepStrictEqual(readBack.app, file.app)) throw new BadInput("It would change how the application commits.");

  const differing = CONSUMER_KEYS.filter(
    (key) => key in changes || !isDeepStrictEqual(readBack.settings[key], file.settings[key]),
  );
  const read = Object.fromEntries(differing.map((key) => [key, readBack.settings[key]]));
  const changed = { ...setup, settings: playedSettings({ ...setup.settings, ...read }) };
  // A rollout in the user's own timeline may set something that does not go with the changes.
  if (setup.scenario)
    parseScenario(
      stringify({ ...setup.scenario.data, members: ownPools(changed) }),
      "your scenario",
      file.original().options.assignors,
    );
  return { setup: changed, file: readBack, changes, block, applicationChanges };
}
