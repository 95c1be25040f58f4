// The advice as an operator reads it, and as JSON.
import { isDeepStrictEqual } from "node:util";
import type { Advice, Change, Plan } from "../advise/advise.ts";
import { DEPLOYED_REPLICAS } from "../advise/experiments.ts";
import { breakingPointsOf, FIGURE_NAMES, type FigureName, labelOf, type Shift, textOf } from "../advise/figures.ts";
import { columnsOf, distinctPlans } from "../advise/replays.ts";
import { configOf, supports } from "../advise/setup.ts";
import { duration, number, plural } from "../analysis/wording.ts";
import { foldKeys } from "../input/config-file/ignored.ts";
import { writeConsumerConfig } from "../input/config-file/write.ts";
import { CONSUMER_KEYS } from "../input/setting-values.ts";
import { CLIENTS, settingsOfOtherProtocol } from "../model/clients.ts";
import { FORMAT_VERSION } from "../model/events.ts";
import { describeChanges } from "../model/spelling.ts";
import type { ConsumerSettings } from "../protocol/settings.ts";
import { type Paint, plain, table, wrapped } from "../report/text.ts";
import type { Question } from "./advise-input.ts";

/** Shown even when defaulted. */
const DECISIVE: (keyof ConsumerSettings)[] = [
  "group.instance.id",
  "group.protocol",
  "partition.assignment.strategy",
  "session.timeout.ms",
  "heartbeat.interval.ms",
  "max.poll.interval.ms",
  "max.poll.records",
  "rebalance.timeout.ms",
];
const SHOWN_GAINS = 2;

function settingsOf({ file, group }: Question) {
  const config = { ...configOf(group), "enable.auto.commit": group.commit === "auto" };
  const unused = ["group.id", "client.id", ...settingsOfOtherProtocol(config["group.protocol"])];
  return CONSUMER_KEYS.filter((key) => supports(group, key) && !unused.includes(key)).map((key) => ({
    key,
    value: config[key],
    given: key in file.sources,
  }));
}

function valueText(value: unknown): string {
  return value === "$member" ? "one per member" : String(value ?? "unset");
}

function shiftText({ figure, before, after }: Shift): string {
  return `${labelOf(figure)} ${textOf(figure, before)} → ${textOf(figure, after)}`;
}

/** Each figure of each config. A group that lacks capacity has only its breaking points. */
export function figureTable(advice: Advice): { columns: string[]; rows: string[][] } {
  const columns = columnsOf(advice).map(({ name, assessment }) => ({ name, figures: assessment.figures }));
  const shown: { name: string; figures: Partial<Record<FigureName, number | null>> }[] =
    columns.length > 0 ? columns : [{ name: "now", figures: breakingPointsOf(advice.limits) }];
  const rows = FIGURE_NAMES.filter((name) => shown[0]?.figures[name] !== undefined).map((name) => [
    labelOf(name),
    ...shown.map(({ figures }) => textOf(name, figures[name] ?? null)),
  ]);
  return { columns: ["", ...shown.map(({ name }) => name)], rows };
}

function verdictText({ group }: Question, advice: Advice): string {
  const { verdict, limits, needs, plans, alternative } = advice;
  if (verdict === "good")
    return `This config is already good: it meets every goal, and no setting that was tried helps${alternative ? ", short of KIP-848" : ""}.`;
  if (verdict === "goals-unmet") return "No setting that was tried reaches every goal.";
  if (verdict === "improvable")
    return `This config can be improved${plans.some(({ unmet }) => unmet.length > 0) ? ", but not every goal is reached" : ""}.`;
  const [limit, record] = [limits.capacity.holds ?? 0, group.recordMs].map((ms) => textOf("capacityRecordMs", ms));
  const more = needs && needs.partitions > group.partitions ? ` and ${plural(needs.partitions, "partition")}` : "";
  const remedy = needs ? ` With ${plural(needs.replicas, "replica")}${more} it keeps up, with a fifth to spare.` : "";
  return `The group lacks capacity, and no setting helps: it keeps up to ${limit} a record, and a record takes ${record}.${remedy}`;
}

export function adviceLines(question: Question, advice: Advice, width: number, paint: Paint): string[] {
  const { file, group, warnings } = question;
  const { replicas, concurrency, partitions, rate, recordMs, goals } = group;
  const heading = (text: string): string[] => ["", ...wrapped(text, width).map((line) => paint("bold", line))];
  const item = (label: string, text: string): string[] => wrapped(text, width, label);
  const indented = (lines: string[]): string[] => lines.map((line) => `  ${line}`);

  const shiftLines = (label: string, shifts: Shift[]): string[] =>
    (shifts.length > 0 ? shifts.map(shiftText) : ["none measured"]).flatMap((text, index) =>
      item(`    ${index === 0 ? label : ""}`.padEnd(11), text),
    );
  const changeLines = ({ title, changes, gains, price, caveat }: Change): string[] => [
    ...item("  ", `${title}: ${describeChanges(changes, file.dialect)}`).map((line) => paint("cyan", line)),
    ...shiftLines("gain", gains.slice(0, SHOWN_GAINS)),
    ...shiftLines("price", price),
    ...(caveat ? item("    note   ", caveat) : []),
  ];
  const planLines = (plan: Plan, index: number, plans: Plan[]): string[] => {
    const { names, changes, settings, deploys, rollout, unmet } = plan;
    const kind = names === "stable" ? "stable names (a StatefulSet)" : "fresh names (a Deployment)";
    const isTold = (change: Change): boolean =>
      index > 0 && !!plans[0]?.changes.some((each) => isDeepStrictEqual(each, change));
    const told = changes.filter(isTold).map(({ title }) => title.replace(/^./, (first) => first.toLowerCase()));
    const checked = rollout?.safe ? "no member failed, no record was skipped" : "IT LOST A MEMBER OR RECORDS";
    return [
      ...heading(`${changes.length > 0 ? "Proposed" : "Nothing to change"}${plans.length > 1 ? `, with ${kind}` : ""}`),
      ...(told.length > 0 ? item("  ", `As above: ${told.join(", ")}.`) : []),
      ...changes.filter((change) => !isTold(change)).flatMap((change) => changeLines(change)),
      ...unmet.flatMap((goal) => item("  Not reached: ", goal).map((line) => paint("yellow", line))),
      ...(rollout === null
        ? []
        : [
            "",
            // These are to be copied, so they are neither wrapped nor indented.
            ...writeConsumerConfig(settings, file).block.trimEnd().split("\n").map(plain),
            "",
            ...writeConsumerConfig(settings, file).applicationChanges.flatMap((change) => item("  note ", change)),
            ...item("  ", `Deploy in this order (played: ${checked}):`),
            ...deploys.flatMap(({ changes: some, rolling, why }, step) =>
              item(
                `  ${step + 1}. `,
                `${rolling ? "" : "Stop every replica first. "}${describeChanges(some, file.dialect)} (${why})`,
              ),
            ),
          ]),
    ];
  };

  const { defaults } = CLIENTS[group.client];
  const settings = settingsOf(question)
    .filter(
      ({ key, value, given }) =>
        DECISIVE.includes(key) || (given && (file.format !== "java-log" || value !== defaults[key])),
    )
    .map(({ key, value, given }) => [key, valueText(value), given ? "given" : "default"]);
  const isCommitGiven = "enable.auto.commit" in file.sources || group.commit === "per-record";
  const commit = ["commits", group.commit, isCommitGiven ? "given" : "default"];
  const members = `${plural(replicas, "replica")}${concurrency > 1 ? ` of ${concurrency} consumers` : ""}`;
  const load = `${plural(partitions, "partition")}, ${rate < 1 ? rate : number(rate)} records/s, ${textOf("capacityRecordMs", recordMs)} a record`;
  const { columns, rows } = figureTable(advice);
  const plans = distinctPlans(advice);
  const basis = columnsOf(advice).find(({ assessment }) => assessment.setup === plans[0]?.after.setup)?.name ?? "now";
  const assumed = [
    `A deploy is played on ${plural(Math.min(replicas, DEPLOYED_REPLICAS), "replica")}`,
    `--restart ${duration(goals.restartMs)}`,
    `--pause ${duration(goals.pauseMs)}`,
    `--slow-record ${duration(goals.slowRecordMs)}`,
    ...(goals.maxRecoveryMs === null ? [] : [`--max-recovery ${duration(goals.maxRecoveryMs)}`]),
  ];
  return [
    ...heading(
      `${[file.framework, `${group.client} client ${file.version.number}${file.version.assumed ? " (assumed)" : ""}`].filter(Boolean).join(", ")}: ${members}, ${load}`,
    ).slice(1),
    ...indented(table([...settings, commit])),
    ...(file.ignored.length > 0 ? item("  Ignored: ", foldKeys(file.ignored).join(", ")) : []),
    ...warnings.flatMap((warning) => item("  Warning: ", warning).map((line) => paint("yellow", line))),
    ...heading("Breaking points and failures, simulated"),
    ...indented(table([columns, ...rows], 1)),
    ...(plans.length > 0 ? item("  ", `${assumed.join("; ")}.`).map((line) => paint("dim", line)) : []),
    ...(advice.verdict === "good" ? [] : plans.flatMap(planLines)),
    ...(advice.alternative
      ? [...heading(`Also possible, on top of the ${basis} column`), ...changeLines(advice.alternative.change)]
      : []),
    ...heading(verdictText(question, advice)),
  ];
}

export function adviceJson(question: Question, advice: Advice, seed: number): object {
  const { file, group, names, warnings } = question;
  const { settings: _, goals, ...about } = group;
  return {
    formatVersion: FORMAT_VERSION,
    mode: "sim",
    seed,
    verdict: advice.verdict,
    message: verdictText(question, advice),
    group: { ...about, names },
    goals,
    settings: Object.fromEntries(settingsOf(question).map(({ key, ...setting }) => [key, setting])),
    framework: file.framework,
    clientVersion: file.version,
    ignored: file.ignored,
    warnings,
    breakingPoints: breakingPointsOf(advice.limits),
    needs: advice.needs && { replicas: advice.needs.replicas, partitions: advice.needs.partitions },
    plans: advice.plans.map(({ before, after, rollout, ...plan }) => ({
      ...plan,
      config: writeConsumerConfig(plan.settings, file).block,
      deploys: plan.deploys.map((deploy) => ({ ...deploy, config: writeConsumerConfig(deploy.changes, file).block })),
      before: before.figures,
      after: after.figures,
      rolloutSafe: rollout?.safe ?? null,
    })),
    alternative: advice.alternative?.change ?? null,
  };
}
