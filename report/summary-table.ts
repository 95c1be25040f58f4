import type { Summary } from "../analysis/summary.ts";
import { duration, number, period, plural, some, summedSeconds } from "../analysis/wording.ts";
import type { Distribution, Metrics } from "../model/metrics.ts";
import { highest } from "../util/collections.ts";
import { doubtAboutLoss, programRows } from "./program-rows.ts";
import { type Paint, plain, table, wrapped } from "./text.ts";
import { worstRows } from "./worst-rows.ts";

const VERDICT_STYLES = { pass: "green", fail: "red", disturbed: "yellow" } as const;

function count(value: number | null): string {
  return value === null ? "unknown" : number(value);
}

function spread({ count: samples, p50, p99, max }: Distribution): string {
  if (p50 === null || p99 === null || max === null) return "";
  return samples === 1 ? duration(max) : `p50 ${duration(p50)}, p99 ${duration(p99)}, max ${duration(max)}`;
}

function delays(delay: Metrics["delayMs"]): string {
  if (delay === null) return "unknown";
  const { p50, p99, p999, max } = delay;
  if (p50 === null || p99 === null || p999 === null || max === null) return "no records";
  return `p50 ${duration(p50)}, p99 ${duration(p99)}, p99.9 ${duration(p999)}, max ${duration(max)}`;
}

/** The group or topic with the highest 99th percentile of delay, if there are several. */
function slowestOf(noun: string, scopes: Record<string, Pick<Metrics, "delayMs">>): [string, string][] {
  const known = Object.entries(scopes).filter(([, { delayMs }]) => delayMs?.count);
  const [name, scope] = highest(known, ([, { delayMs }]) => delayMs?.p99 ?? 0) ?? [];
  const several = Object.values(scopes).filter(({ delayMs }) => delayMs?.count !== 0).length > 1;
  return scope && several ? [[`Slowest ${noun}`, `${name}: ${delays(scope.delayMs)}`]] : [];
}

function longestParts(parts: Metrics["recoveryParts"]): string {
  return Object.entries(parts)
    .flatMap(([part, { max }]) => (max ? [`${part.replace(/Ms$/, "")} ${duration(max)}`] : []))
    .join(", ");
}

function nonZero(counts: Record<string, number | null>): string {
  return Object.entries(counts)
    .flatMap(([name, value]) => (value ? [`${name} ${number(value)}`] : []))
    .join(", ");
}

function replicaRange({ min, max, final }: Metrics["replicas"]): string {
  return min === max ? "" : `from ${count(min)} to ${count(max)}, final ${count(final)}`;
}

function recordCounts({ processed, duplicated, skipped, undecided, redelivered }: Metrics["records"]): string {
  const again = redelivered === null ? [] : [`${number(redelivered)} redelivered`];
  if (processed === null) return [...again, "cannot tell whether any were lost or duplicated"].join("; ");
  const open = undecided ? [`${number(undecided)} undecided`] : [];
  const counts = [`${count(processed)} processed`, `${count(duplicated)} duplicated`, `${count(skipped)} skipped`];
  return [...counts, ...open, ...again].join(", ");
}

/** A run's main figures, as rows of a name and a text. Rows with nothing to say are left out. */
export function figureRows(summary: Summary): [string, string][] {
  const { metrics } = summary;
  const { commits, records, lag } = metrics;
  const { idleMembers: idle, unownedPartitions: unowned, failedMembers: failed, unrecovered } = metrics;
  const rows: [string, string][] = [
    ["Message delay", delays(metrics.delayMs)],
    ...slowestOf("group", metrics.groups),
    ...slowestOf("topic", metrics.topics),
    ["Late records", records.late === null ? "" : `${number(records.late)} missed the deadline or were lost`],
    [
      "Rebalances",
      metrics.rebalances ? `${number(metrics.rebalances)} (${nonZero(metrics.causes)})` : count(metrics.rebalances),
    ],
    ["Evictions", nonZero(metrics.evictions) || count(metrics.evictions.sessionTimeout)],
    ["Liveness kills", metrics.livenessKills > 0 ? number(metrics.livenessKills) : ""],
    ["Replicas", replicaRange(metrics.replicas)],
    ["Errors", nonZero(metrics.errors)],
    ["Detection", spread(metrics.detectionMs)],
    ["Rebalance time", spread(metrics.rebalanceMs)],
    ["Recovery", spread(metrics.recoveryMs)],
    ["Recovery parts, max", longestParts(metrics.recoveryParts)],
    [
      "Paused",
      metrics.pausedPartitionSeconds === null
        ? "unknown"
        : `${number(metrics.pausedPartitionSeconds)} partition-seconds`,
    ],
    ["In callbacks", metrics.callbackSeconds ? `${number(metrics.callbackSeconds)} member-seconds` : ""],
    ...worstRows(summary),
    ["Zombie overlap", metrics.overlapMs ? summedSeconds(metrics.overlapMs, "partition") : ""],
    ["Records", recordCounts(records)],
    [
      "Commits",
      `${number(commits.accepted)} accepted, ${number(commits.fenced)} fenced${commits.failedLocally === null ? "" : `, ${number(commits.failedLocally)} failed locally`}`,
    ],
    ["Lag", `max ${count(lag.max)}, final ${count(lag.final)}`],
    [
      "Heartbeat RTT",
      [spread(metrics.heartbeatRttMs), metrics.heartbeatsUnanswered && `${metrics.heartbeatsUnanswered} unanswered`]
        .filter(Boolean)
        .join(", "),
    ],
    [
      "At the end",
      nonZero({
        "idle members": idle,
        "failed members": failed,
        "unowned partitions": unowned,
        "open outages": unrecovered,
      }),
    ],
    ["Timer lateness", spread(metrics.timerLatenessMs)],
    ["Resolution", summary.resolutionMs ? `evictions are dated up to ${duration(summary.resolutionMs)} late` : ""],
    ["Not checked", summary.unchecked.map((invariant) => `invariant ${invariant}`).join(", ")],
    ...programRows(summary),
  ];
  return rows.filter(([, text]) => text !== "");
}

export function runName({ scenario, variant }: Pick<Summary, "scenario" | "variant">): string {
  return variant === null ? scenario : `${scenario} (${variant})`;
}

/** How the run was played. */
export function runFacts({ mode, network, seed, broker, fencing }: Summary): string[] {
  const how =
    mode === "sim" ? "simulated" : `live through ${network === "toxiproxy" ? "Toxiproxy" : "the embedded proxy"}`;
  const facts = [how, `seed ${seed}`];
  if (broker === "kafka") facts.push("on real Kafka");
  if (fencing === "generation-first") facts.push("fencing generation-first (not Kafka's order)");
  return facts;
}

export function runTitle(summary: Summary): string {
  return `${runName(summary)}: ${runFacts(summary).join(", ")}`;
}

/** The rest are in summary.json and the report. */
export const FINDINGS_SHOWN = 5;
const TEXT_COLUMNS = 96;

/** A change that went well is no finding, but the reader still wants to know why the group rebalanced. */
function causeLines({ history }: Summary, paint: Paint): string[] {
  if (history.length === 0) return [];
  const shown = history
    .slice(0, FINDINGS_SHOWN)
    .flatMap(({ startMs, explanation }) => wrapped(`At ${duration(startMs)}: ${explanation}`, TEXT_COLUMNS));
  const more = history.length - FINDINGS_SHOWN;
  const rest = more > 0 ? [`And ${number(more)} more in the report.`] : [];
  return ["", paint("bold", "No findings. Why it rebalanced"), ...[...shown, ...rest].map((line) => `  ${line}`)];
}

function findingLines({ findings, metrics }: Summary, paint: Paint): string[] {
  const several = Object.keys(metrics.groups).length > 1;
  const shown = findings
    .slice(0, FINDINGS_SHOWN)
    .flatMap(({ group, message, advice, startMs, endMs }, index) => [
      ...wrapped(`[${several ? `${group}, ` : ""}${period(startMs, endMs)}] ${message}`, TEXT_COLUMNS).map(
        (line, row) => `  ${row === 0 ? `${index + 1}.` : "  "} ${line}`,
      ),
      ...wrapped(advice, TEXT_COLUMNS).map((line) => `     ${paint("dim", line)}`),
    ]);
  const more = findings.slice(FINDINGS_SHOWN).map(({ kind }) => kind);
  const rest = more.length > 0 ? [`  And ${number(more.length)} more in the report: ${some([...new Set(more)])}.`] : [];
  return ["", paint("bold", "Findings"), ...shown, ...rest];
}

/** The words that follow the verdict. */
export function verdictMeaning(summary: Summary, paint: Paint): string {
  const { verdict, expectations } = summary;
  const met =
    expectations.length === 0
      ? "the scenario sets no expectations"
      : `${expectations.filter((each) => each.met).length} of ${expectations.length} expectations met`;
  const { skipped } = summary.metrics.records;
  const lost = skipped ? paint("red", `, with ${plural(skipped, "record")} lost`) : "";
  const doubt = doubtAboutLoss(summary);
  const open = doubt ? paint("yellow", `; ${doubt}`) : "";
  return verdict === "disturbed" ? "these figures are not to be trusted" : met + lost + open;
}

export function summaryLines(summary: Summary, paint: Paint): string[] {
  const { verdict, reasons } = summary;
  return [
    paint("bold", plain(runTitle(summary))),
    ...table(figureRows(summary)).map((line) => `  ${line}`),
    ...(summary.findings.length > 0 ? findingLines : causeLines)(summary, paint),
    "",
    `${paint(VERDICT_STYLES[verdict], verdict.toUpperCase())}  ${verdictMeaning(summary, paint)}`,
    ...reasons.flatMap((reason) =>
      reason.split("\n").map((line, row) => `  ${row === 0 ? "-" : "   "} ${plain(line)}`),
    ),
  ];
}
