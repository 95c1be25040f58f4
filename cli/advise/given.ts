// The sections of the advice that say what was asked and what was assumed.
import { type EventName, eventsOf, paceOf, SLOWDOWN_MS } from "../../advise/events.ts";
import { timeText } from "../../advise/figures.ts";
import { SEEDS } from "../../advise/noise.ts";
import { consumerOf, type Names, type Setup } from "../../advise/setup.ts";
import { supports } from "../../analysis/remedies/remedy.ts";
import { duration, number, plural } from "../../analysis/wording.ts";
import { foldKeys } from "../../input/config-file/ignored.ts";
import { CONSUMER_KEYS } from "../../input/setting-values.ts";
import { CLIENTS, settingsOfOtherProtocol } from "../../model/clients.ts";
import type { LivenessSpec } from "../../model/controllers.ts";
import { meanRecordMs } from "../../model/scenario.ts";
import { type SettingKey, settingName } from "../../model/spelling.ts";
import type { Block, Section } from "../../report/document.ts";
import { sum } from "../../util/collections.ts";
import type { Question } from "./question.ts";

export const WORKLOADS: Record<Names, string> = {
  fresh: "a Deployment (fresh names)",
  stable: "a StatefulSet (stable names)",
};

/** These are shown even when they have their defaults. */
const DECISIVE: SettingKey[] = [
  "group.instance.id",
  "group.protocol",
  "partition.assignment.strategy",
  "session.timeout.ms",
  "heartbeat.interval.ms",
  "max.poll.interval.ms",
  "max.poll.records",
  "rebalance.timeout.ms",
];

const COMMITS: Record<Setup["app"]["commit"], string> = {
  auto: "auto-commit",
  sync: "a commit after each poll",
  async: "an asynchronous commit after each poll",
  "per-record": "a commit after each record",
};

/** Every setting that today's config has, as the user's file gives it or by default. */
export function settingsInForce({ file, setup }: Question): { key: SettingKey; value: unknown; given: boolean }[] {
  const consumer = consumerOf(setup);
  const commit = setup.scenario ? setup.app.commit : file.app.commit;
  const settings = { ...CLIENTS[file.client].defaults, ...file.settings, "enable.auto.commit": commit === "auto" };
  const unused = ["group.id", "client.id", ...settingsOfOtherProtocol(settings["group.protocol"])];
  return CONSUMER_KEYS.filter((key) => supports(consumer, key) && !unused.includes(key)).map((key) => ({
    key,
    value: settings[key],
    given: key in file.sources,
  }));
}

function loadText({ topics, record, replicas, concurrency }: Setup): string {
  const all = Object.values(topics);
  const rate = sum(all.map((topic) => topic.rate));
  const { p50Ms, p99Ms, maxMs } = record;
  const spread = `p50 ${timeText(p50Ms)}, p99 ${timeText(p99Ms)}${maxMs ? `, max ${timeText(maxMs)}` : ""}`;
  return [
    `${plural(replicas, "replica")}${concurrency > 1 ? ` of ${concurrency} consumers` : ""}`,
    `${plural(sum(all.map(({ partitions }) => partitions)), "partition")}${all.length > 1 ? ` in ${all.length} topics` : ""}`,
    `${rate < 1 ? Number(rate.toPrecision(3)) : number(rate)} records/s`,
    `${timeText(meanRecordMs(record))} a record${p50Ms === p99Ms ? "" : ` on average (${spread})`}`,
  ].join(", ");
}

export function configSection(question: Question): Section {
  const { file, setup, warnings } = question;
  const { defaults } = CLIENTS[setup.client];
  const rows = settingsInForce(question)
    // A Java log lists every setting, so there only those that differ from the default were chosen.
    .filter(
      ({ key, value, given }) =>
        DECISIVE.includes(key) || (given && (file.format !== "java-log" || value !== defaults[key])),
    )
    .map(({ key, value, given }) => [
      settingName(key, file.dialect),
      value === "$member" ? "one for each consumer" : String(value ?? "unset"),
      given ? "given" : "default",
    ]);
  const version = `version ${file.version.number}${file.version.assumed ? " assumed (--client-version)" : ""}`;
  const commit = file.pollsWhileBusy ? "commits on a timer" : COMMITS[setup.app.commit];
  const client = [file.framework, `${setup.client} client`, version, commit].filter(Boolean).join(", ");
  const pools = setup.scenario
    ? `${setup.scenario.advised.length > 1 ? "Pools" : "Pool"} ${setup.scenario.advised.join(", ")}: `
    : "";
  const ignored = file.ignored.length > 0 && !setup.scenario ? [`Ignored: ${foldKeys(file.ignored).join(", ")}`] : [];
  return {
    title: "Today's config",
    blocks: [
      { kind: "text", text: `${pools}${client}.` },
      { kind: "text", text: `${loadText(setup)}.` },
      { kind: "table", columns: ["setting", "value", ""], rows },
      ...ignored.map((text): Block => ({ kind: "text", text })),
      ...warnings.map((warning): Block => ({ kind: "text", text: `Warning: ${warning}`, tone: "warning" })),
    ],
  };
}

function deployText({ setup, kinds }: Question): string {
  const paces = kinds.map((names) => {
    const { surge, unavailable } = paceOf({ ...setup, names });
    return names === "fresh"
      ? `a Deployment with maxSurge ${surge} and maxUnavailable ${unavailable}`
      : `a StatefulSet, ${unavailable} at a time`;
  });
  return `every replica is replaced, as in ${paces.join(", or ")}`;
}

function probeText({ needs, withinMs }: LivenessSpec): string {
  const lack = needs === "polling" ? "a poll" : "a partition";
  return `The liveness probe restarts a replica after ${duration(withinMs)} without ${lack}, which counts as an eviction.`;
}

export function assumptionsSection(question: Question): Section {
  const { setup, perWeek, file } = question;
  const events: Record<EventName, string> = {
    deploy: deployText(question),
    crash: "a replica is killed, and starts again",
    "scale-out": "the group grows by a quarter",
    "scale-in": "the group shrinks back",
    slowdown: `every record takes ${duration(setup.goals.slowRecordMs)} (--slow-record) for ${duration(SLOWDOWN_MS)}`,
    timeline: "your scenario, as it is",
  };
  const rows = eventsOf(perWeek).map((name) => [name, String(perWeek[name]), events[name]]);
  const facts = [
    `A replica takes ${duration(setup.startupMs)} to start (--restart), and has ${duration(setup.graceMs)} to stop.`,
    setup.liveness ? probeText(setup.liveness) : "",
    `The broker is a round trip of ${timeText(setup.latencyMs + 0.5)} away (--latency).`,
    file.pollsWhileBusy ? `${file.framework} polls while it works, so it is played with very small polls.` : "",
    `Figures are means over ${SEEDS} seeds, and a goal must hold on every seed. One record-second is one message that waits one second longer than usual.`,
  ];
  return {
    title: "The week that was assumed (--per-week)",
    blocks: [
      { kind: "table", columns: ["event", "times a week", "what happens"], rows },
      { kind: "text", text: facts.filter(Boolean).join(" ") },
    ],
    isDetail: true,
  };
}
