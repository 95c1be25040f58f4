import { standingScenario } from "../input/scenario/standing.ts";
import { parseAddress } from "../input/values.ts";
import { quote } from "../input/wording.ts";
import { kafkaOf } from "../library/kafka.ts";
import { StandingLab, type StandingOptions } from "../library/standing-lab.ts";
import { painter, plain } from "../report/text.ts";
import type { LocalAgent } from "../runner/live/local-agent.ts";
import { claimFolder, removeIfEmpty } from "../runner/run-folder.ts";
import { BadInput } from "../util/failures.ts";
import { openDisplay } from "./live-display.ts";
import { exitCodeOf, interruption, print, printNote } from "./output.ts";
import { printResults } from "./print-results.ts";

export interface ServeFlags {
  host: string;
  port: number;
  advertise?: string;
  kafka?: string;
  topic: string[];
  set: string[];
  out?: string;
  json?: boolean;
  watch?: boolean;
}

function readTopics(flags: string[]): object {
  const topics = new Map<string, object>();
  for (const flag of flags) {
    const [name = "", partitions, rate, ...rest] = flag.split(":");
    if (partitions === undefined || rest.length > 0)
      throw new BadInput(`--topic: ${quote(flag)} must be name:partitions, such as orders:12`);
    if (topics.has(name)) throw new BadInput(`--topic: ${quote(name)} is given twice`);
    topics.set(name, { partitions, rate });
  }
  return Object.fromEntries(topics);
}

function readSetting(flag: string): [string, string] {
  const [, key, value] = /^([^=]+)=(.*)$/s.exec(flag) ?? [];
  if (key === undefined || value === undefined)
    throw new BadInput("--set takes key=value, such as group.initial.rebalance.delay.ms=0");
  return [key, value];
}

function readAdvertised(flag: string): StandingOptions["advertised"] {
  const address = parseAddress(flag);
  if (!address) throw new BadInput(`--advertise: ${quote(flag)} must be host:port, such as host.docker.internal:9092`);
  if (/^(0\.0\.0\.0|::)$/.test(address.host))
    throw new BadInput(
      `--advertise: clients cannot connect to ${address.host}. Give the name by which they reach the lab.`,
    );
  return address;
}

/** Serves until Ctrl-C, which is how it is meant to end. */
export async function serve(flags: ServeFlags, agent: LocalAgent): Promise<number> {
  const parts = { topics: readTopics(flags.topic), coordinator: Object.fromEntries(flags.set.map(readSetting)) };
  const resolved = standingScenario(parts, { topics: "--topic", coordinator: "--set" });
  const advertised = flags.advertise === undefined ? undefined : readAdvertised(flags.advertise);
  const kafka = kafkaOf(flags, printNote);
  if (kafka && flags.set.length > 0)
    throw new BadInput(
      "--set changes the lab's coordinator, and a real cluster has its own settings: leave out --set or --kafka.",
    );
  const stream = flags.json ? process.stderr : process.stdout;
  const paint = painter(stream);
  const path = claimFolder("serve", flags.out);
  const signal = interruption();
  const display = await openDisplay(stream, flags.watch ? "serve" : null);
  const { host, port } = flags;
  const lab = new StandingLab(path, resolved, {
    host,
    port,
    advertised,
    signal,
    agent,
    kafka,
    kind: "embedded",
    url: null,
    seed: 1,
    event: display.event,
  });
  const played = await lab.ready
    .then(() => {
      print(stream, [
        `Kafka clients: ${paint("bold", plain(lab.bootstrap))}${advertised ? `, advertised as ${flags.advertise}` : ""}`,
        `WebSocket: ${lab.webSocket}`,
        `Recording to ${plain(path)}. Ctrl-C ends the run and writes its results.`,
      ]);
      return lab.played;
    })
    .catch((error) => {
      if (flags.out === undefined) removeIfEmpty(path);
      throw error;
    })
    .finally(display.close);
  print(stream, [""]);
  printResults(path, played, flags);
  return exitCodeOf(played.summary.verdict);
}
