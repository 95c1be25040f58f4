// Refuses a run that this machine cannot hold, before anything starts.

import { LIMITS } from "../../input/limits.ts";
import { overLimit } from "../../input/wording.ts";
import type { Scenario } from "../../model/scenario.ts";
import type { Network } from "../../netsim/network.ts";
import { BadInput } from "../../util/failures.ts";
import { readStack } from "../live/remote/compose-stack.ts";
import { heapBudgetBytes, memoryBytes, openFilesLimit, RAISE_THE_HEAP, size } from "./machine.ts";
import { liveBytes, liveFiles, peakMembers, simulatedBytes } from "./needs.ts";

/**
 * With `auto` it assumes Toxiproxy, which needs fewer open files per process. Call it again once the network is known.
 */
export function checkLiveFits(scenario: Scenario, network: Network["kind"] | "auto"): void {
  const members = peakMembers(scenario);
  const refuse = (cause: string): never => {
    throw new BadInput(`A live run of ${members.toLocaleString("en-US")} members at its peak ${cause}`);
  };
  if (members > LIMITS.liveMembers) refuse(`has ${overLimit("members", LIMITS.liveMembers)}. Use --sim.`);
  // Under Compose they run in other containers, whose limits cannot be seen from here.
  if (readStack(process.env)) return;
  const [needed, present] = [liveBytes(members), memoryBytes()];
  if (needed > present)
    refuse(`needs about ${size(needed)} of memory, and there is ${size(present)}. Use --sim, or fewer members.`);
  const limit = openFilesLimit();
  const [most] = liveFiles(members, network === "embedded").sort((a, b) => b.files - a.files);
  if (most && most.files > limit) {
    const remedy = `Raise it with \`ulimit -n ${2 * most.files}\`, or use --sim.`;
    refuse(`needs about ${most.files} open files in ${most.process}, and the limit is ${limit}. ${remedy}`);
  }
}

export function checkSimulationFits(scenario: Scenario): void {
  const [needed, budget] = [simulatedBytes(scenario), heapBudgetBytes()];
  if (needed <= budget) return;
  const remedy = `Use fewer members, topics or partitions, or ${RAISE_THE_HEAP}, to at least twice the need.`;
  throw new BadInput(`This simulation needs about ${size(needed)} of memory, and may use ${size(budget)}. ${remedy}`);
}
