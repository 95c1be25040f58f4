// The few sentences that sum the advice up.
import type { Advice, Plan } from "../../advise/advise.ts";
import { figureText, timeText } from "../../advise/figures.ts";
import { type GoalName, goalText } from "../../advise/goals.ts";
import { whyNotMoreConsumers } from "../../advise/load-limits.ts";
import { SPARE } from "../../advise/needed-size.ts";
import { consumerOf } from "../../advise/setup.ts";
import { usesClassic } from "../../analysis/remedies/remedy.ts";
import { plural } from "../../analysis/wording.ts";
import { meanRecordMs } from "../../model/scenario.ts";
import type { Document } from "../../report/document.ts";
import { WORKLOADS } from "./given.ts";
import type { Question } from "./question.ts";

function capacityText({ setup }: Question, { limits, needs }: Advice): string {
  const [limit, record] = [limits.capacity.holds ?? 0, meanRecordMs(setup.record)].map(timeText);
  const problem = `The group cannot keep up, and no setting helps: it manages records of up to ${limit}, and they take ${record} on average.`;
  if (needs === null) return [problem, whyNotMoreConsumers(setup, 1 / SPARE)].filter(Boolean).join(" ");
  const isOneTopic = Object.keys(setup.topics).length === 1;
  const topics = isOneTopic ? "" : ` in ${needs.grownTopics.join(", ")}`;
  const partitions = needs.grownTopics.length > 0 ? ` and ${plural(needs.partitions, "partition")}${topics}` : "";
  return `${problem} With ${plural(needs.replicas, "replica")}${partitions} it keeps up, with a fifth to spare.`;
}

/** Null if the group has enough to spare once it has the proposal. */
function utilisationText({ setup }: Question, { plans }: Advice): string | null {
  const limitsMs = plans.map(({ before, proposal }) => (proposal?.after ?? before).limits.capacity.holds ?? Infinity);
  const utilisation = meanRecordMs(setup.record) / Math.min(...limitsMs);
  if (utilisation * SPARE <= 1) return null;
  const percent = Math.min(100, Math.round(100 * utilisation));
  const cure = whyNotMoreConsumers(setup, 1 / SPARE) ?? "More consumers, each with a partition, would help.";
  return `The busiest member uses ${percent}% of its capacity, so it is slow to work off any backlog. ${cure}`;
}

export function verdictOf(question: Question, advice: Advice): Document["verdict"] {
  if (advice.verdict === "lacks-capacity")
    return { label: "Lacks capacity", text: capacityText(question, advice), tone: "bad" };
  const verdict = verdictOnSettings(question, advice);
  const warning = utilisationText(question, advice);
  if (warning === null) return verdict;
  return { ...verdict, text: `${verdict.text} ${warning}`, tone: verdict.tone === "bad" ? "bad" : "warning" };
}

function verdictOnSettings(question: Question, advice: Advice): Document["verdict"] {
  const { plans } = advice;
  const goals = (pick: (plan: Plan) => Plan["missed"]): string[] =>
    [...new Set(plans.flatMap(pick))].map((goal) => goalText(goal, question.setup));
  const [missed, unmet] = [goals((plan) => plan.missed), goals((plan) => plan.unmet)];
  const today =
    missed.length === 0
      ? "Today's config meets every goal."
      : `Today's config misses ${plural(missed.length, "goal")}: ${missed.join("; ")}.`;
  if (advice.verdict === "good") {
    const aside = plans.some(({ alternative }) => alternative) ? ", apart from KIP-848" : "";
    return {
      label: "Good",
      text: `${today} No change that was tried is worth making${aside}.`,
      tone: "good",
    };
  }
  const dependsOnSession = (goal: GoalName): boolean => ["pause", "max-recovery", "max-delay"].includes(goal);
  const brokerHint =
    !usesClassic(consumerOf(question.setup)) && plans.some((plan) => plan.unmet.some(dependsOnSession))
      ? " Under KIP-848 the broker sets the session, so try the group's consumer.session.timeout.ms there."
      : "";
  const rest =
    unmet.length === 0
      ? ""
      : `No setting that was tried reaches ${unmet.join(", or ")} without breaking another goal.${brokerHint}`;
  if (advice.verdict === "goals-unmet") return { label: "Goals missed", text: `${today} ${rest}`, tone: "bad" };
  const effects = plans.map(({ names, before, proposal }) => {
    const subject = plans.length > 1 ? `For ${WORKLOADS[names]}, ` : "";
    if (!proposal) return `${subject}nothing needs to change.`;
    const shiftOf = (name: string): string =>
      [before, proposal.after]
        .flatMap(({ figures }) => figures.filter((each) => each.name === name).map(figureText))
        .join(" to ");
    const ordinary = shiftOf("week.addedDelayWithoutSlowdown");
    const changes = `${plural(proposal.changes.length, "change")} ${proposal.changes.length === 1 ? "takes" : "take"}`;
    return `${subject}${changes} the delay that a week's events add from ${shiftOf("week.addedDelay")} record-seconds${ordinary && `, or from ${ordinary} without the slowdown`}.`;
  });
  const fixes = missed.length > 0 && unmet.length === 0 ? "The proposal meets every goal." : rest;
  const text = [today, fixes, ...effects].filter(Boolean).join(" ");
  return {
    label: missed.length > 0 ? "Needs changes" : "Can be improved",
    text,
    tone: missed.length > 0 ? "bad" : "warning",
  };
}
