// A run or a comparison as a short document, for `--markdown`.
import { type Comparison, worstVerdict } from "../analysis/metrics/comparison.ts";
import type { Summary } from "../analysis/summary.ts";
import { number, period, plural } from "../analysis/wording.ts";
import {
  comparisonRows,
  MEANS_NOTE,
  meanRows,
  metricsToShow,
  programLines,
  rankingOf,
  reasonLines,
  seedsNote,
} from "./comparison-table.ts";
import type { Block, Document, Section } from "./document.ts";
import { FINDINGS_SHOWN, figureRows, runTitle, verdictMeaning } from "./summary-table.ts";

const VERDICTS: Record<Summary["verdict"], Omit<Document["verdict"], "text">> = {
  pass: { label: "Pass", tone: "good" },
  fail: { label: "Fail", tone: "bad" },
  disturbed: { label: "Disturbed", tone: "warning" },
};

/** A wider table needs scrolling in a pull request. */
const MOST_METRICS = 6;

function paragraphs(texts: string[]): Block[] {
  return texts.map((text) => ({ kind: "text", text: text.trim() }));
}

function nonEmpty(sections: Section[]): Section[] {
  return sections.filter(({ blocks }) => blocks.length > 0);
}

export function runDocument(summary: Summary): Document {
  const { verdict, reasons, findings } = summary;
  const shown = findings.slice(0, FINDINGS_SHOWN).map(
    ({ kind, message, advice, startMs, endMs }): Block => ({
      kind: "entry",
      title: kind,
      lines: [
        ["When", period(startMs, endMs)],
        ["What happened", message],
        ["What to do", advice],
      ],
    }),
  );
  const more =
    findings.length > shown.length ? [`And ${number(findings.length - shown.length)} more in report.html.`] : [];
  const meaning = verdictMeaning(summary, (_, text) => text);
  return {
    title: runTitle(summary),
    verdict: { ...VERDICTS[verdict], text: `${meaning.charAt(0).toUpperCase()}${meaning.slice(1)}.` },
    sections: nonEmpty([
      { title: "Why it did not pass", blocks: paragraphs(reasons) },
      { title: "Figures", blocks: [{ kind: "table", columns: ["Figure", "Value"], rows: figureRows(summary) }] },
      { title: "Findings", blocks: [...shown, ...paragraphs(more)], isDetail: true },
    ]),
  };
}

export function comparisonDocument(comparison: Comparison, chosen: string[]): Document {
  const runs = comparison.cells.flatMap((cell) => cell.runs);
  const planned = comparison.cells.length * comparison.seeds.length;
  const passed = runs.filter(({ summary }) => summary.verdict === "pass").length;
  const metrics = chosen.length > 0 ? chosen : metricsToShow(comparison).slice(0, MOST_METRICS);
  const [columns = [], ...rows] = comparisonRows(comparison, metrics);
  const [meanHeadings, ...means] = meanRows(comparison, chosen);
  const notes = [seedsNote(comparison), ...rankingOf(comparison).notes].join(" ");
  const verdict = runs.length < planned ? "disturbed" : worstVerdict(runs);
  return {
    title: `Comparison of ${comparison.scenario}`,
    verdict: { ...VERDICTS[verdict], text: `${number(passed)} of ${plural(planned, "run")} passed.` },
    sections: nonEmpty([
      { title: "Why runs did not pass", blocks: paragraphs(reasonLines(comparison)) },
      {
        title: "Figures",
        blocks: [{ kind: "table", columns, rows }, ...paragraphs([notes, ...programLines(comparison)])],
      },
      {
        title: "Means",
        blocks: meanHeadings
          ? [...paragraphs([MEANS_NOTE]), { kind: "table", columns: meanHeadings, rows: means }]
          : [],
      },
    ]),
  };
}
