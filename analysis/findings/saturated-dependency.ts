// A shared dependency whose slots were all busy while the lag rose. More members would only have queued for it.
import { highest, sum } from "../../util/collections.ts";
import { duration, number, percent, plural } from "../wording.ts";
import { describeLagRise, describeSlotsNeeded, perSecond } from "./load-phrases.ts";
import { type DependencyLoad, type Overload, overloadOccurrence, overloadsOf } from "./overloads.ts";
import { findingRule, worstOfEach } from "./rule.ts";

function dependencyIn({ load }: Overload): DependencyLoad {
  return load.dependency as DependencyLoad;
}

export const saturatedDependency = findingRule({
  detect(group) {
    return worstOfEach(
      overloadsOf(group).filter(({ limit }) => limit === "dependency"),
      (overload) => dependencyIn(overload).name,
      (overload) => (dependencyIn(overload).isSaturated ? overload.lagRise : 0),
    ).map(({ worst, all }) => ({
      kind: "saturated-dependency",
      occurrences: all.map((each) => overloadOccurrence(each, dependencyIn(each).users)),
      weight: worst.lagRise,
      worst,
      dependency: dependencyIn(worst),
      mostCrowded: highest(all.map(dependencyIn), ({ waitMs }) => waitMs) as DependencyLoad,
    }));
  },
  describe({ worst, dependency, mostCrowded }) {
    const { name, arrivalRate, holdMs, capacity, users } = dependency;
    const throttle = users.find((user) => user.throttle)?.throttle;
    const limited = throttle ? ` under a CPU limit of ${percent(throttle.cpu)}` : "";
    const callers = sum(mostCrowded.users.map(({ workers }) => workers));
    const who = plural(callers, callers === mostCrowded.users.length ? "member" : "worker");
    return [
      `${name} was saturated: ${perSecond(arrivalRate)} records a second arrived, but at ${duration(holdMs)} a record${limited} it could serve only ${perSecond(capacity)}.`,
      mostCrowded.waitMs > 0
        ? `With ${who} sharing its ${plural(dependency.concurrency, "slot")}, a record also waited ${duration(mostCrowded.waitMs)} for one on average.`
        : null,
      describeLagRise(worst),
    ];
  },
  advise({ dependency }) {
    const { name, arrivalRate, concurrency, othersSlots } = dependency;
    const quickMs = (1000 * (concurrency - othersSlots)) / arrivalRate;
    return [
      [`More members or workers would only wait longer for a slot: ${describeSlotsNeeded(dependency)}.`],
      [
        `To keep up, bring the time that a record holds a slot below ${duration(quickMs)}, for example by writing in batches, or give ${name} more than ${number(Math.floor(dependency.neededSlots + othersSlots))} slots and as many callers.`,
      ],
    ];
  },
});
