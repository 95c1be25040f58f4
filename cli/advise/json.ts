// The advice as `--json` prints it.
import type { Advice, Plan } from "../../advise/advise.ts";
import type { Change, Shift } from "../../advise/changes.ts";
import { type Assessment, breakingPointsOf, figureValue } from "../../advise/figures.ts";
import { goalText } from "../../advise/goals.ts";
import { SEEDS } from "../../advise/noise.ts";
import { FORMAT_VERSION } from "../../model/events.ts";
import { meanRecordMs } from "../../model/scenario.ts";
import { sum } from "../../util/collections.ts";
import { settingsInForce } from "./given.ts";
import type { Question } from "./question.ts";
import { verdictOf } from "./verdict.ts";

function shiftJson({ before, after }: Shift): object {
  return { figure: before.name, before: figureValue(before), after: figureValue(after) };
}

function changeJson({ remedy: { title, changes, conditions, caveat }, goal, gains, price }: Change): object {
  return { title, changes, goal, conditions, caveat, gains: gains.map(shiftJson), price: price.map(shiftJson) };
}

function figuresJson({ figures }: Assessment): object {
  return Object.fromEntries(figures.map((figure) => [figure.name, figureValue(figure)]));
}

function planJson({ names, before, missed, proposal, unmet, rejected }: Plan): object {
  return {
    names,
    missed: missed.map((goal) => goalText(goal, before.setup)),
    unmet: unmet.map((goal) => goalText(goal, before.setup)),
    changes: proposal?.changes.map(changeJson) ?? [],
    settings: proposal?.config.changes ?? {},
    config: proposal?.config.block ?? "",
    applicationChanges: proposal?.config.applicationChanges ?? [],
    deploys: proposal?.order.deploys.map(({ block, ...deploy }) => ({ ...deploy, config: block })) ?? [],
    rejected: rejected.map(({ remedy: { title, changes }, reason }) => ({ title, changes, reason })),
    before: figuresJson(before),
    after: figuresJson(proposal?.after ?? before),
  };
}

export function adviceJson(question: Question, advice: Advice, seed: number): object {
  const { file, setup, kinds, perWeek, warnings } = question;
  const { client, app, replicas, concurrency, record, latencyMs, startupMs, goals } = setup;
  const { verdict, limits, needs, plans, longTail } = advice;
  const topics = Object.values(setup.topics);
  const alternative = plans[0]?.alternative;
  return {
    formatVersion: FORMAT_VERSION,
    mode: "sim",
    seed,
    seeds: SEEDS,
    verdict,
    message: verdictOf(question, advice).text,
    group: {
      client,
      commit: app.commit,
      names: kinds.length === 1 ? kinds[0] : null,
      replicas,
      concurrency,
      partitions: sum(topics.map(({ partitions }) => partitions)),
      rate: sum(topics.map(({ rate }) => rate)),
      recordMs: meanRecordMs(record),
      record,
      latencyMs,
    },
    framework: file.framework,
    clientVersion: file.version,
    goals: { restartMs: startupMs, ...goals },
    perWeek,
    settings: Object.fromEntries(settingsInForce(question).map(({ key, ...setting }) => [key, setting])),
    ignored: file.ignored,
    warnings,
    breakingPoints: breakingPointsOf(limits),
    needs: needs && { replicas: needs.replicas, partitions: needs.partitions },
    plans: plans.map(planJson),
    alternative: alternative ? changeJson(alternative.change) : null,
    longTail: longTail && {
      record: longTail.record,
      changesAdvice: longTail.difference !== null,
      difference: longTail.difference && {
        kind: longTail.difference.kind,
        changes: longTail.difference.remedy.changes,
      },
    },
  };
}
