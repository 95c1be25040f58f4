// The advice as an operator reads it.
import { isDeepStrictEqual } from "node:util";
import type { Advice, Change, Plan, Shift } from "../../advise/advise.ts";
import type { ChangedConfig } from "../../advise/config.ts";
import { figureText, limitFigures, timeText } from "../../advise/figures.ts";
import { goalsOf, goalText } from "../../advise/goals.ts";
import type { LongTailCheck } from "../../advise/long-tail.ts";
import { columnsOf } from "../../advise/replays.ts";
import type { Names } from "../../advise/setup.ts";
import type { Remedy } from "../../analysis/remedies/remedy.ts";
import { duration, number, plural } from "../../analysis/wording.ts";
import { meanRecordMs } from "../../model/scenario.ts";
import { type ConfigChanges, describeChanges } from "../../model/spelling.ts";
import type { Block, Document, Section } from "../../report/document.ts";
import { assumptionsSection, configSection } from "./given.ts";
import type { Question } from "./question.ts";

const WORKLOADS: Record<Names, string> = {
  fresh: "a Deployment (fresh names)",
  stable: "a StatefulSet (stable names)",
};
/** The table has the others. */
const SHOWN_GAINS = 3;
const NO_SHIFT = "none that stands out from the noise";

function titled({ title }: Remedy, changes: ConfigChanges, { file }: Question): string {
  return `${title}: ${describeChanges(changes, file.dialect)}`;
}

function labelled(label: string, texts: string[]): [string, string][] {
  return texts.map((text, index) => [index === 0 ? label : "", text]);
}

function shiftLines(label: string, shifts: Shift[], otherwise: string): [string, string][] {
  const texts = shifts.map(({ before, after }) => `${before.label} ${figureText(before)} → ${figureText(after)}`);
  return labelled(label, texts.length > 0 ? texts : [otherwise]);
}

/** The values are the final ones, since a later change may have replaced some. */
function changeEntry({ remedy, goal, gain, gains, price }: Change, config: ChangedConfig, question: Question): Block {
  const changes = Object.fromEntries(Object.entries(config.changes).filter(([key]) => key in remedy.changes));
  const small = gain ? `${number(Math.round(gain))} record-seconds a week, on top of the changes before it` : NO_SHIFT;
  const why = goal ? `It meets the goal of ${goalText(goal, config.setup)}.` : "It lowers the week's delay.";
  return {
    kind: "entry",
    title: titled(remedy, changes, question),
    lines: [
      ["why", why],
      ...shiftLines("gain", gains.slice(0, SHOWN_GAINS), small),
      ...shiftLines("price", price, NO_SHIFT),
      ...labelled("note", remedy.caveat ? [remedy.caveat] : []),
      ...labelled("check", remedy.conditions),
    ],
  };
}

function orderBlocks({ order: { deploys } }: NonNullable<Plan["proposal"]>): Block[] {
  const steps = deploys.flatMap(({ rolling, waitMs, why, block }, index): Block[] => {
    const wait = duration(waitMs);
    const stopAll =
      waitMs > 0
        ? `Stop every replica, and wait ${wait} after the last has stopped, until the static members' sessions have ended. Then start them with`
        : "Stop every replica. Then start them with";
    const settings = deploys.length === 1 ? "the block above." : "these lines on top of what they have.";
    const then = rolling && waitMs > 0 && index < deploys.length - 1 ? ` Wait ${wait} before the next deploy.` : "";
    const number = deploys.length === 1 ? "" : `${index + 1}. `;
    const text = `${number}${rolling ? "Do a rolling deploy with" : stopAll} ${settings} ${why}${then}`;
    return [{ kind: "text", text }, ...(deploys.length === 1 ? [] : [{ kind: "code", text: block } as const])];
  });
  return [...steps, { kind: "text", text: "This order was played: no member failed, and no record was lost." }];
}

/** Rows in which every config has no eviction, duplicate or loss are left out. */
function figureTable(plan: Plan, only = /./): Block {
  const columns = columnsOf(plan);
  const rows = plan.before.figures.map(({ label }, index) => [
    label,
    ...columns.flatMap(({ assessment }) => assessment.figures.slice(index, index + 1).map(figureText)),
  ]);
  return {
    kind: "table",
    columns: ["", ...columns.map(({ name }) => name)],
    rows: rows.filter(
      (row, index) => only.test(plan.before.figures[index]?.name ?? "") && row.slice(1).some((text) => text !== "0"),
    ),
    numbersFrom: 1,
  };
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
    { title: titleOf("Figures, simulated"), blocks: [figureTable(plan)], isDetail: true },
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
    figureTable(second, /^(week|deploy)\./),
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

function capacityText({ setup }: Question, { limits, needs }: Advice): string {
  const [limit, record] = [limits.capacity.holds ?? 0, meanRecordMs(setup.record)].map(timeText);
  const problem = `The group cannot keep up, and no setting helps: it manages records of up to ${limit}, and they take ${record} on average.`;
  if (needs === null) return problem;
  const isOneTopic = Object.keys(setup.topics).length === 1;
  const topics = isOneTopic ? "" : ` in ${needs.grownTopics.join(", ")}`;
  const partitions = needs.grownTopics.length > 0 ? ` and ${plural(needs.partitions, "partition")}${topics}` : "";
  return `${problem} With ${plural(needs.replicas, "replica")}${partitions} it keeps up, with a fifth to spare.`;
}

export function verdictOf(question: Question, advice: Advice): Document["verdict"] {
  if (advice.verdict === "lacks-capacity")
    return { label: "Lacks capacity", text: capacityText(question, advice), tone: "bad" };
  const { plans } = advice;
  const goals = (pick: (plan: Plan) => Plan["missed"]): string[] =>
    [...new Set(plans.flatMap(pick))].map((goal) => goalText(goal, question.setup));
  const [missed, unmet] = [goals((plan) => plan.missed), goals((plan) => plan.unmet)];
  const today =
    missed.length === 0
      ? "Today's config meets every goal."
      : `Today's config misses ${plural(missed.length, "goal")}: ${missed.join("; ")}.`;
  if (advice.verdict === "good") {
    const aside = plans.some(({ alternative }) => alternative) ? ", short of KIP-848" : "";
    return {
      label: "Good",
      text: `${today} No change that was tried clearly lowers the week's delay${aside}.`,
      tone: "good",
    };
  }
  const rest =
    unmet.length === 0
      ? ""
      : `No setting that was tried reaches ${unmet.join(", or ")}, without breaking another goal.`;
  if (advice.verdict === "goals-unmet") return { label: "Goals missed", text: `${today} ${rest}`, tone: "bad" };
  const effects = plans.map(({ names, before, proposal }) => {
    const subject = plans.length > 1 ? `For ${WORKLOADS[names]}, ` : "";
    if (!proposal) return `${subject}nothing needs to change.`;
    const [from, to] = [before, proposal.after].flatMap(({ figures }) => figures.slice(0, 1).map(figureText));
    const changes = `${plural(proposal.changes.length, "change")} ${proposal.changes.length === 1 ? "takes" : "take"}`;
    return `${subject}${changes} the delay that a week's events add from ${from} to ${to} record-seconds.`;
  });
  const fixes = missed.length > 0 && unmet.length === 0 ? "The proposal meets every goal." : rest;
  const text = [today, fixes, ...effects].filter(Boolean).join(" ");
  return {
    label: missed.length > 0 ? "Needs changes" : "Can be improved",
    text,
    tone: missed.length > 0 ? "bad" : "warning",
  };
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
