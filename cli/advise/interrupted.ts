// What `advise` has found when Ctrl-C ends it.
import type { SoFar } from "../../advise/advise.ts";
import { goalText } from "../../advise/goals.ts";
import type { Names } from "../../advise/setup.ts";
import { FORMAT_VERSION } from "../../model/events.ts";
import { describeChanges } from "../../model/spelling.ts";
import type { Block, Document, Section } from "../../report/document.ts";
import { configSection, WORKLOADS } from "./given.ts";
import type { Question } from "./question.ts";

const MESSAGE =
  "The search did not finish, so this is no proposal. A later change can replace an earlier one, and no order of deploys was played.";

function goalsText({ missed }: SoFar, { setup }: Question): string {
  if (missed === null) return "The goals had not all been played on today's config.";
  if (missed.length === 0) return "Today's config meets every goal.";
  return `Today's config misses these goals: ${missed.map((goal) => goalText(goal, setup)).join("; ")}.`;
}

export function interruptedDocument(question: Question, plans: Map<Names, SoFar>): Document {
  const sections = [...plans].map(([names, plan]): Section => {
    const changes = plan.steps.map(
      ({ remedy: { title, changes } }): Block => ({
        kind: "text",
        text: `Accepted so far. ${title}: ${describeChanges(changes, question.file.dialect)}`,
      }),
    );
    return {
      title: `Found so far, for ${WORKLOADS[names]}`,
      blocks: [{ kind: "text", text: goalsText(plan, question) }, ...changes],
    };
  });
  return {
    title: `Advice on ${question.fileName}`,
    verdict: { label: "Interrupted", text: MESSAGE, tone: "warning" },
    sections: [configSection(question), ...sections],
  };
}

export function interruptedJson({ setup }: Question, plans: Map<Names, SoFar>): object {
  return {
    formatVersion: FORMAT_VERSION,
    verdict: "interrupted",
    message: MESSAGE,
    soFar: Array.from(plans, ([names, { missed, steps }]) => ({
      names,
      missed: missed?.map((goal) => goalText(goal, setup)) ?? null,
      changes: steps.map(({ remedy: { title, changes } }) => ({ title, changes })),
    })),
  };
}
