// Checks `--kafka`, which the commands and the library share.
import { parseAddress } from "../input/values.ts";
import { quote } from "../input/wording.ts";
import type { Address } from "../ipc/child.ts";
import type { Scenario } from "../model/scenario.ts";
import type { KafkaOptions } from "../runner/kafka/kafka-run.ts";
import { BadInput } from "../util/failures.ts";

export function readBootstrap(flag: string): Address[] {
  return flag.split(",").map((entry) => {
    const [, scheme = "PLAINTEXT", text = ""] = /^(?:(\w+):\/\/)?(.*)$/s.exec(entry.trim()) ?? [];
    if (/^(SSL|SASL_)/i.test(scheme))
      throw new BadInput(`--kafka is for test clusters, and needs a PLAINTEXT listener, not ${scheme}.`);
    const address = scheme.toUpperCase() === "PLAINTEXT" ? parseAddress(text) : null;
    if (address) return address;
    throw new BadInput(
      `--kafka: ${quote(entry)} must be host:port, such as localhost:9092. Separate several with commas.`,
    );
  });
}

/** Where to play, or undefined for the lab's coordinator. */
export function kafkaOf(
  flags: { kafka?: string; sim?: boolean },
  warn: KafkaOptions["warn"],
): KafkaOptions | undefined {
  if (flags.kafka === undefined) return undefined;
  if (flags.sim)
    throw new BadInput("--sim plays in virtual time, which a real cluster cannot: leave out --sim or --kafka.");
  return { bootstrap: readBootstrap(String(flags.kafka)), warn };
}

/** Refuses what the cluster cannot play. Resolves to a name for the cluster, and to how it differs from the scenarios. */
export async function checkCluster(
  { bootstrap }: KafkaOptions,
  scenarios: Scenario[],
): Promise<{ name: string; notices: string[] }> {
  const { adaptToCluster, checkPlayableOnKafka } = await import("../runner/kafka/playable.ts");
  const { readClusterFacts } = await import("../runner/kafka/cluster-facts.ts");
  for (const scenario of scenarios) checkPlayableOnKafka(scenario);
  const facts = await readClusterFacts(bootstrap);
  const notices = scenarios.flatMap((scenario) => adaptToCluster(scenario, facts).notices);
  return { name: facts.version === null ? "Kafka" : `Kafka ${facts.version}`, notices: [...new Set(notices)] };
}
