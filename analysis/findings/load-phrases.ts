// The wording that the findings about overloads share.
import { duration, number, percent, plural } from "../wording.ts";
import type { DependencyLoad, MemberLoad, Overload } from "./overloads.ts";

/** Retries that add less than this share to a record's time are not mentioned. */
const NOTABLE_RETRY_SHARE = 0.05;

export function perSecond(rate: number): string {
  return number(rate < 10 ? rate : Math.round(rate));
}

/** For example `at 20 ms a record`. If more follows, it ends in a comma. */
export function describePace({ workMs, throttle, retryMs, slot, commit, workers }: MemberLoad): string {
  const additions = [
    retryMs > NOTABLE_RETRY_SHARE * workMs && `${duration(retryMs)} on average for retries`,
    slot?.waitMs && `${duration(slot.waitMs)} of waiting for ${slot.dependency}`,
    commit &&
      `${duration(commit.ms)} for a commit after ${commit.records === 1 ? "each" : `every ${number(commit.records)}`}`,
  ].filter(Boolean);
  return [
    `at ${duration(workMs)} a record`,
    throttle ? ` under a CPU limit of ${percent(throttle.cpu)}` : "",
    workers > 1 ? ` in each of ${plural(workers, "worker")}` : "",
    additions.length > 0 ? `, and ${additions.join(" and ")},` : "",
  ].join("");
}

export function describeLagRise({ lagRise, startMs, endMs }: Pick<Overload, "lagRise" | "startMs" | "endMs">): string {
  return `The group's lag rose by ${plural(lagRise, "record")} between ${duration(startMs)} and ${duration(endMs)}.`;
}

export function describeSlotsNeeded({ name, concurrency, neededSlots, othersSlots }: DependencyLoad): string {
  const others = othersSlots > 0 ? `, of which other groups held ${number(othersSlots)} on average` : "";
  return `these records need ${plural(Math.ceil(neededSlots), "slot")} of ${name}, and it has ${number(concurrency)}${others}`;
}
