// Reads the options and injected faults of a standing lab (`serve` or `startLab`), by the same rules as a scenario
// file.
import { stringify } from "yaml";
import { faultKindsActingOn } from "../../model/faults.ts";
import type { Action, Scenario, Target } from "../../model/scenario.ts";
import { at, refuse, type Tree } from "../tree.ts";
import { unknownName } from "../wording.ts";
import { parseYaml } from "../yaml-tree.ts";
import { readBroker } from "./broker.ts";
import { LAYER } from "./layers.ts";
import type { ResolvedScenario } from "./load.ts";
import { present, presentEntries, read } from "./read.ts";
import { actionSchema, STEP_SCHEMAS, type WrittenStep } from "./schema.ts";
import { COORDINATOR_STEPS, targetedAction } from "./timeline.ts";
import { Topics } from "./topics.ts";

/** The lab did not start a client's process, so faults can act only on its links. */
const CLIENT_STEPS: WrittenStep["do"][] = faultKindsActingOn("network");

/** `where` is the name that error messages give to the data. */
function treeOf(data: object, where: string): Tree {
  return parseYaml(JSON.stringify(data), () => where, LAYER.scenario)[0] as Tree;
}

export function standingScenario(
  parts: { topics: object; coordinator: object },
  names: Record<keyof typeof parts, string>,
): ResolvedScenario {
  const topics = treeOf(parts.topics, names.topics);
  const checked = presentEntries(topics).length > 0 ? new Topics(topics, ".") : null;
  checked?.checkWeights();
  const scenario: Scenario = {
    name: "serve",
    variant: null,
    description: "Clients that the lab did not start, as the coordinator saw them.",
    standing: true,
    durationMs: 0,
    drainMs: 0,
    warmupMs: 0,
    quietForMs: 0,
    freshGroup: true,
    topics: checked?.specs ?? [],
    coordinator: readBroker(treeOf(parts.coordinator, names.coordinator)),
    pools: [],
    timeline: [],
    expect: [],
  };
  return { scenario, notices: [], yaml: stringify(parts) };
}

/** Reads a step that is to happen now. `clients` are those with an address of their own. */
export function readInjection(data: object, { topics }: Scenario, clients: string[]): Action {
  const written = treeOf({ ...data, at: 0 }, "inject");
  const kind = read(actionSchema, written, "a fault").do;
  const step = read<WrittenStep>(STEP_SCHEMAS[kind], written, `the ${kind} fault`);
  if (["at", "within", "when"].some((key) => key in data)) refuse(written, "a fault begins at once, and takes no time");
  if ("repeat" in data || "pick" in data || present(written, "for")?.value instanceof Map)
    refuse(written, "repeat, pick and percentiles in for need a scenario");
  if (step.do === "scale" || step.do === "rollout") refuse(written, `a standing lab has no pools to ${step.do}`);
  if (step.do === "partitions" || step.do === "rate") {
    const names = topics.map(({ name }) => name);
    if (!names.includes(step.topic)) refuse(at(written, "topic"), unknownName("topic", step.topic, names));
    return { do: step.do, topic: step.topic, to: step.to };
  }
  const targets = step.target.map((name): Target => {
    if (name === "coordinator") {
      if (COORDINATOR_STEPS.includes(kind)) return { kind: "coordinator" };
      refuse(written, `${kind} cannot target the coordinator; only ${COORDINATOR_STEPS.join(", ")} can`);
    }
    if (!CLIENT_STEPS.includes(kind))
      refuse(written, `${kind} cannot reach a client that the lab did not start; only ${CLIENT_STEPS.join(", ")} can`);
    if (!clients.includes(name)) refuse(written, `${unknownName("client", name, clients)} (bootstrapFor names one)`);
    return { kind: "client", name };
  });
  return targetedAction(step, written, targets);
}
