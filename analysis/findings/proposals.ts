// Makes the proposals of all a run's findings agree with each other, and puts them into words.
import { type ConfigChanges, describeChanges, type SettingKey, settingName } from "../../model/spelling.ts";
import type { BrokerSettings } from "../../protocol/settings.ts";
import { deploysOf } from "../remedies/deploys.ts";
import type { Consumer, Remedy } from "../remedies/remedy.ts";
import { duration } from "../wording.ts";
import type { Finding } from "./finding.ts";
import { type Advice, isProposal, type PoolProposal, type Proposal } from "./rule.ts";

/** One finding's advice. */
export interface GroupAdvice {
  group: string;
  advice: Advice[];
}

export type WordedAdvice = Pick<Finding, "advice" | "settings" | "changes" | "brokerChanges" | "scenarioChanges">;

/** A setting's new value. `direction` is 1 or -1 for a number that rises or falls, and 0 for any other value. */
interface Choice {
  value: unknown;
  direction: number;
}

/** A consumer setting has one value in each group, and a broker setting one in the run. */
function idOf(group: string | null, key: string): string {
  return JSON.stringify([group, key]);
}

function choicesOf(group: string, consumer: Consumer, { changes, brokerChanges }: Remedy): [string, Choice][] {
  const present: Record<string, unknown> = { ...consumer.settings, ...consumer.broker };
  return Object.entries({ ...changes, ...brokerChanges }).map(([key, value]) => {
    const direction = typeof value === "number" ? Math.sign(value - Number(present[key])) : 0;
    return [idOf(key in brokerChanges ? null : group, key), { value, direction }];
  });
}

function agrees(choice: Choice, chosen: Choice | undefined): boolean {
  if (!chosen) return true;
  return choice.direction === 0 ? String(choice.value) === String(chosen.value) : choice.direction === chosen.direction;
}

/**
 * Accepts the proposals in the findings' order, those that give way last, and drops one that contradicts an accepted
 * one. Where several move a number in the same direction, all get the farthest value, since that serves each of them.
 */
function reconcile(findings: GroupAdvice[]): Map<Proposal, Remedy> {
  const proposals = findings
    .flatMap(({ group, advice }) => advice.filter(isProposal).map((proposal) => ({ group, proposal })))
    .sort((a, b) => Number(a.proposal.givesWay ?? false) - Number(b.proposal.givesWay ?? false));
  const chosen = new Map<string, Choice>();
  const accepted = proposals.flatMap(({ group, proposal }) => {
    const { consumer, remedies } = proposal;
    const remedy = remedies.find((each) =>
      choicesOf(group, consumer, each).every(([id, choice]) => agrees(choice, chosen.get(id))),
    );
    if (!remedy) return [];
    for (const [id, choice] of choicesOf(group, consumer, remedy)) {
      const other = chosen.get(id);
      if (!other || choice.direction * (Number(choice.value) - Number(other.value)) > 0) chosen.set(id, choice);
    }
    return [{ group, proposal, remedy }];
  });
  const settle = (group: string | null, changes: object) =>
    Object.fromEntries(Object.keys(changes).map((key) => [key, chosen.get(idOf(group, key))?.value]));
  return new Map(
    accepted.map(({ group, proposal, remedy }) => [
      proposal,
      { ...remedy, changes: settle(group, remedy.changes), brokerChanges: settle(null, remedy.brokerChanges) },
    ]),
  );
}

/** The lab does not know which library a user's client has, so it gives librdkafka's spelling too where that differs. */
function spell(changes: ConfigChanges, { client }: Consumer): string {
  const [own, librdkafka] = [describeChanges(changes, client), describeChanges(changes, "librdkafka")];
  return client === "app" && own !== librdkafka ? `${own} (in librdkafka, ${librdkafka})` : own;
}

/** Says how to deploy the changes, unless one rolling deploy will do. */
export function describeDeploys(consumer: Consumer, changes: ConfigChanges): string | null {
  const deploys = deploysOf(consumer, changes);
  const [first] = deploys;
  if (first && !first.rolling) {
    const wait = `, and keep it down for ${duration(first.waitMs)} or remove its static members with the admin client`;
    return `${first.why} Stop the whole group before the change${first.waitMs > 0 ? wait : ""}.`;
  }
  if (deploys.length < 2) return null;
  return `The change takes ${deploys.length} deploys: ${deploys.map((each) => spell(each.changes, consumer)).join("; then ")}.`;
}

function describeProposal({ goal, consumer }: Proposal, { changes, brokerChanges }: Remedy): string {
  const onClient = spell(changes, consumer);
  const onBroker = Object.entries(brokerChanges).map(([key, value]) => `${key}=${value}`);
  const actions = [
    onClient && (onClient.startsWith("remove ") ? onClient : `set ${onClient}`),
    onBroker.length > 0 && `on the broker set ${onBroker.join(", ")}`,
  ];
  return `${goal}, ${actions.filter(Boolean).join(", and ")}.`;
}

function describePoolProposal({ goal, pool, poolChanges, caveat }: PoolProposal): string {
  const entries = Object.entries(poolChanges);
  const set = entries.flatMap(([key, value]) => (value === null ? [] : [`${key}=${value}`]));
  const removed = entries.flatMap(([key, value]) => (value === null ? [`remove ${key}`] : []));
  const actions = [...(set.length > 0 ? [`set ${set.join(", ")}`] : []), ...removed];
  return `${goal}, ${actions.join(", and ")} in pool ${pool}.${caveat ? ` ${caveat}` : ""}`;
}

/** Takes the findings in their order. A remedy's conditions and caveat are given only the first time that it is advised. */
export function wordAdvice(findings: GroupAdvice[]): WordedAdvice[] {
  const accepted = reconcile(findings);
  const said = new Set<string>();
  return findings.map(({ advice }) => {
    const [sentences, settings]: [string[], string[]] = [[], []];
    const changes: ConfigChanges = {};
    const brokerChanges: Partial<BrokerSettings> = {};
    const scenarioChanges: Finding["scenarioChanges"] = {};
    for (const each of advice) {
      if ("poolChanges" in each) {
        sentences.push(describePoolProposal(each));
        for (const [key, value] of Object.entries(each.poolChanges))
          scenarioChanges[`members.${each.pool}.${key}`] = value;
        continue;
      }
      if (!isProposal(each)) {
        sentences.push(each[0]);
        settings.push(...each.slice(1));
        continue;
      }
      const remedy = accepted.get(each);
      if (!remedy) continue;
      const details = [remedy.caveat, ...remedy.conditions, describeDeploys(each.consumer, remedy.changes)]
        .filter((detail) => detail !== null)
        .filter((detail) => !said.has(detail));
      for (const detail of details) said.add(detail);
      sentences.push(describeProposal(each, remedy), ...details);
      const keys = Object.keys(remedy.changes) as SettingKey[];
      settings.push(...keys.map((key) => settingName(key, each.consumer.client)), ...Object.keys(remedy.brokerChanges));
      Object.assign(changes, remedy.changes);
      Object.assign(brokerChanges, remedy.brokerChanges);
    }
    const text = sentences.join(" ") || "The lab knows of no setting that would help here.";
    return { advice: text, settings: [...new Set(settings)], changes, brokerChanges, scenarioChanges };
  });
}
