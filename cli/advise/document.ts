// The advice as an operator reads it.
import { isDeepStrictEqual } from "node:util";
import type { Advice, Plan } from "../../advise/advise.ts";
import type { Change, Shift } from "../../advise/changes.ts";
import type { ChangedConfig } from "../../advise/config.ts";
import { deploysAllAtOnce } from "../../advise/events.ts";
import { countText, type Figure, figureText, limitFigures, timeText } from "../../advise/figures.ts";
import { type GoalName, goalsOf, goalText } from "../../advise/goals.ts";
import type { LongTailCheck } from "../../advise/long-tail.ts";
import { columnsOf } from "../../advise/replays.ts";
import type { Remedy } from "../../analysis/remedies/remedy.ts";
import { duration } from "../../analysis/wording.ts";
import { type ConfigChanges, describeChanges } from "../../model/spelling.ts";
import type { Block, Document, Section } from "../../report/document.ts";
import { assumptionsSection, configSection, WORKLOADS } from "./given.ts";
import type { Question } from "./question.ts";
import { verdictOf } from "./verdict.ts";

/** The table has the others. */
const SHOWN_GAINS = 3;
/** The figures that show a goal to be met, which come first among the gains. */
const GOAL_FIGURES: Record<GoalName, RegExp> = {
  capacity: /^capacityRecordMs$/,
  "slow-record": /^evictionRecordMs$/,
  "no-eviction": /\.evictions$/,
  pause: /^pauseMs$/,
  "max-recovery": /^loss\./,
  "max-delay": /\.maxDelayMs$/,
};
const NO_SHIFT = "none that stands out from the noise";

function titled({ title }: Remedy, changes: ConfigChanges, { file }: Question): string {
  return `${title}: ${describeChanges(changes, file.dialect)}`;
}

function labelled(label: string, texts: string[]): [string, string][] {
  return texts.map((text, index) => [index === 0 ? label : "", text]);
}

function shiftLines(label: string, shifts: Shift[], otherwise: string): [string, string][] {
  const texts = shifts.map(
    ({ before, after, isShared }) =>
      `${before.label} ${figureText(before)} → ${figureText(after)}${isShared ? ", together with other changes" : ""}`,
  );
  return labelled(label, texts.length > 0 ? texts : [otherwise]);
}

/** The poll timer's figures are untrue of a framework that polls while it works. */
function applies({ name }: Figure, { file }: Question): boolean {
  return !file.pollsWhileBusy || !["evictionRecordMs", "hang.detectionMs"].includes(name);
}

/** The values are the final ones, since a later change may have replaced some. */
function changeEntry({ remedy, goal, gain, gains, price }: Change, config: ChangedConfig, question: Question): Block {
  const changes = Object.fromEntries(Object.entries(config.changes).filter(([key]) => key in remedy.changes));
  const small = gain ? `${countText(gain)} record-seconds a week, on top of the changes before it` : NO_SHIFT;
  const why = goal ? `It meets the goal of ${goalText(goal, config.setup)}.` : "It lowers the week's delay.";
  // The week's figures only add up those of the events, and the verdict gives them.
  const isTold = ({ before }: Shift): boolean => !before.name.startsWith("week.") && applies(before, question);
  const rank = ({ before }: Shift): number => (goal && GOAL_FIGURES[goal].test(before.name) ? 0 : 1);
  const shown = gains.filter(isTold).sort((a, b) => rank(a) - rank(b));
  return {
    kind: "entry",
    title: titled(remedy, changes, question),
    lines: [
      ["why", why],
      ...shiftLines("gain", shown.slice(0, SHOWN_GAINS), small),
      ...shiftLines("price", price.filter(isTold), NO_SHIFT),
      ...labelled("note", remedy.caveat ? [remedy.caveat] : []),
      ...labelled("check", remedy.conditions),
    ],
  };
}

function orderBlocks({ config, order: { deploys } }: NonNullable<Plan["proposal"]>): Block[] {
  const asUsual = deploysAllAtOnce(config.setup) ? "Deploy as usual with" : "Do a rolling deploy with";
  const steps = deploys.flatMap(({ rolling, waitMs, why, block }, index): Block[] => {
    const wait = duration(waitMs);
    const stopAll =
      waitMs > 0
        ? `Stop every replica, and wait ${wait} after the last has stopped, until the static members' sessions have ended. Then start them with`
        : "Stop every replica. Then start them with";
    const settings = deploys.length === 1 ? "the block above." : "these lines on top of what they have.";
    const then = rolling && waitMs > 0 && index < deploys.length - 1 ? ` Wait ${wait} before the next deploy.` : "";
    const number = deploys.length === 1 ? "" : `${index + 1}. `;
    const text = `${number}${rolling ? asUsual : stopAll} ${settings} ${why}${then}`;
    return [{ kind: "text", text }, ...(deploys.length === 1 ? [] : [{ kind: "code", text: block } as const])];
  });
  return [...steps, { kind: "text", text: "This order was played: no member failed, and no record was lost." }];
}

/** Rows in which every config has no eviction, duplicate or loss are left out. */
function figureTable(plan: Plan, question: Question, only = /./): Block {
  const columns = columnsOf(plan);
  const rows = plan.before.figures.flatMap((figure, index) => {
    const texts = columns.flatMap(({ assessment }) => assessment.figures.slice(index, index + 1).map(figureText));
    const isShown = only.test(figure.name) && applies(figure, question) && texts.some((text) => text !== "0");
    return isShown ? [[figure.label, ...texts]] : [];
  });
  return { kind: "table", columns: ["", ...columns.map(({ name }) => name)], rows, numbersFrom: 1 };
}

function goalTable({ before: { setup }, missed, unmet, proposal }: Plan): Block {
  const rows = goalsOf(setup).map((goal) => [
    goalText(goal, setup),
    ...[missed, ...(proposal ? [unmet] : [])].map((goals) => (goals.includes(goal) ? "MISSED" : "met")),
  ]);
  return { kind: "table", columns: ["goal", "today", ...(proposal ? ["proposed"] : [])], rows };
}

function rejectionEntry({ remedy, reason }: Plan["rejected"][number], question: Question): Block {
  return { kind: "entry", title: `Rejected. ${titled(remedy, remedy.changes, question)}`, lines: [["why", reason]] };
}

function planSections(plan: Plan, question: Question, isOneOfTwo: boolean): Section[] {
  const { proposal, rejected, alternative } = plan;
  const titleOf = (title: string): string => (isOneOfTwo ? `${title}, for ${WORKLOADS[plan.names]}` : title);
  const sections: Section[] = [];
  if (proposal) {
    const { config, changes, order } = proposal;
    const stepwise = `Do not deploy this at once. It takes ${order.deploys.length} deploys: see their order below.`;
    const isPlain = order.deploys.length === 1 && order.deploys[0]?.rolling;
    const warning = order.deploys.length > 1 ? stepwise : "This cannot be deployed one replica at a time: see below.";
    sections.push(
      {
        title: titleOf("Proposed settings"),
        blocks: [
          { kind: "code", text: config.block },
          ...(isPlain ? [] : [{ kind: "text", text: warning, tone: "warning" } as const]),
          ...config.applicationChanges.map((text): Block => ({ kind: "text", text, tone: "warning" })),
          ...changes.map((change) => changeEntry(change, config, question)),
        ],
      },
      { title: titleOf("Order of deploys"), blocks: orderBlocks(proposal) },
    );
  }
  sections.push(
    { title: titleOf("Goals"), blocks: [goalTable(plan)] },
    { title: titleOf("Figures, simulated"), blocks: [figureTable(plan, question)], isDetail: true },
  );
  const basis = proposal ? "the proposal" : "today's config";
  if (rejected.length > 0) {
    const blocks = rejected.map((rejection) => rejectionEntry(rejection, question));
    sections.push({ title: titleOf(`Also tried, on top of ${basis}`), blocks, isDetail: true });
  }
  if (alternative) {
    const blocks = [changeEntry(alternative.change, alternative.config, question)];
    sections.push({ title: titleOf(`Also possible on top of ${basis}`), blocks, isDetail: true });
  }
  return sections;
}

/** If both kinds of workload get the same advice, it is told once, and then only what differs for the second. */
function allPlanSections(plans: Plan[], question: Question): Section[] {
  const [first, second] = plans;
  const gistOf = ({ proposal, missed, unmet }: Plan) => [proposal?.order.deploys, missed, unmet];
  if (!first || !second || !isDeepStrictEqual(gistOf(first), gistOf(second))) {
    return plans.flatMap((plan) => planSections(plan, question, plans.length > 1));
  }
  const isNew = ({ remedy }: Plan["rejected"][number]) =>
    !first.rejected.some((told) => told.remedy.title === remedy.title);
  const blocks: Block[] = [
    {
      kind: "text",
      text: `The advice is the same. The figures above are for ${WORKLOADS[first.names]}, and these differ:`,
    },
    figureTable(second, question, /^(week|deploy)\./),
    ...second.rejected.filter(isNew).map((rejection) => rejectionEntry(rejection, question)),
    ...(second.alternative && !first.alternative
      ? [changeEntry(second.alternative.change, second.alternative.config, question)]
      : []),
  ];
  return [...planSections(first, question, false), { title: `For ${WORKLOADS[second.names]}`, blocks, isDetail: true }];
}

function longTailSection({ record, difference }: LongTailCheck, question: Question, plan: Plan | undefined): Section {
  const [p50, p99] = [record.p50Ms, record.p99Ms].map(timeText);
  const scope = plan && question.kinds.length > 1 ? ` for ${WORKLOADS[plan.names]}` : "";
  const tried = `Every record was taken to last equally long. With a long tail of the same mean (p50 ${p50}, p99 ${p99})`;
  if (difference === null) {
    return {
      title: "Long tail",
      blocks: [{ kind: "text", text: `${tried}, no change to the advice${scope} was found.` }],
    };
  }
  const remedy = titled(difference.remedy, difference.remedy.changes, question);
  const what = difference.kind === "add" ? "would be proposed too" : "would do harm";
  const how = question.setup.scenario ? "the pool's record: { p50, p99 }" : "--record p50=…,p99=…";
  const text = `${tried} the advice${scope} changes: "${remedy}" ${what}. Give your own percentiles with ${how}.`;
  return { title: "Long tail", blocks: [{ kind: "text", text, tone: "warning" }] };
}

export function adviceDocument(question: Question, advice: Advice): Document {
  const { plans, limits, longTail } = advice;
  const limitRows = limitFigures(limits).map((figure) => [figure.label, figureText(figure)]);
  const limitSection: Section = {
    title: "Breaking points, simulated",
    blocks: [{ kind: "table", columns: ["", "today"], rows: limitRows, numbersFrom: 1 }],
  };
  return {
    title: `Advice on ${question.fileName}`,
    verdict: verdictOf(question, advice),
    sections: [
      configSection(question),
      ...allPlanSections(plans, question),
      ...(longTail ? [longTailSection(longTail, question, plans[0])] : []),
      plans.length > 0 ? assumptionsSection(question) : limitSection,
    ],
  };
}
