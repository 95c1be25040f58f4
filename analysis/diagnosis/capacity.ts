import type { RecordTime } from "../../model/scenario.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import { distribution } from "../metrics/distribution.ts";
import { during, type MemberProcess, ofType } from "../observations/processes.ts";
import { between } from "../sorted.ts";
import { duration, listed, number, plural } from "../wording.ts";
import { appOf, has } from "./advice.ts";
import type { Dossier } from "./dossier.ts";
import type { Draft, Tip } from "./draft.ts";

/** The 99th percentile of the standard normal distribution. */
const Z_99 = 2.3263;
/** An overload counts once it has left this much of its excess behind as lag. */
const NOTABLE_MS = 1_000;

/** Record times are log-normal. */
function meanMs({ p50Ms, p99Ms }: RecordTime): number {
  return p50Ms === 0 ? 0 : p50Ms * Math.exp((Math.log(p99Ms / p50Ms) / Z_99) ** 2 / 2);
}

/** Less of a record's time than this is left out, so that a reader can redo the sum. */
const NOTABLE_COMMIT_SHARE = 0.05;

/** The application thread waits `ms` for a commit after each `records`. */
interface CommitWait {
  ms: number;
  records: number;
}

/** Round trips are sampled for the whole group, so the delays on the members' links tell whose are whose. */
function commitTimer(
  { observed, processes }: Dossier,
  running: MemberProcess[],
  fromMs: number,
  atMs: number,
): (proc: MemberProcess) => number {
  const delayOf = ({ member }: MemberProcess): number =>
    sum(
      processes
        .faultsOn(member)
        .filter((span) => during(span, atMs))
        .map(({ fault }) =>
          fault.do === "latency" && fault.link !== "data" ? fault.delayMs * (fault.direction === "both" ? 2 : 1) : 0,
        ),
    );
  const rtts = ofType(between(observed.events, fromMs, atMs), "members-sampled").flatMap(({ commitRtt }) => commitRtt);
  const delaysMs = [...new Set(running.map(delayOf))];
  const bands = groupBy(rtts, ([rttMs]) => highest(delaysMs, (delayMs) => -Math.abs(rttMs - delayMs)));
  const mediansMs = new Map([...bands].map(([delayMs, band]) => [delayMs, distribution(band).p50]));
  return (proc) => mediansMs.get(delayOf(proc)) ?? 0;
}

function commitWait(proc: MemberProcess, workMs: number, rttMs: number, { scenario }: Dossier): CommitWait | null {
  const commit = proc.client === "app" ? null : appOf(proc, scenario)?.commit;
  // A member that is behind polls full batches.
  const batch = commit === "sync" && has(proc, "max.poll.records") ? proc.settings["max.poll.records"] : Infinity;
  const records = commit === "per-record" ? 1 : batch;
  return rttMs / records > workMs * NOTABLE_COMMIT_SHARE ? { ms: rttMs, records } : null;
}

interface MemberLoad {
  proc: MemberProcess;
  workMs: number;
  commit: CommitWait | null;
  /** The work, and a record's share of the commit. */
  recordMs: number;
  arriving: number;
  able: number;
  step: number | null;
}

/** Rates are in records a second. */
interface Load {
  atMs: number;
  partitions: number;
  arriving: number;
  members: MemberLoad[];
  able: number;
  excess: number;
}

function loadAt(dossier: Dossier, fromMs: number, atMs: number): Load {
  const { observed, processes, scenario } = dossier;
  const running = observed.processes.filter((proc) => during(proc, atMs));
  const topics = dossier.topicsAt(
    running.flatMap((proc) => proc.topics),
    atMs,
  );
  const rates = new Map(topics.map(({ name, rate, partitions }) => [name, rate / partitions]));
  const held = groupBy(
    observed.ownership.holdings.filter((holding) => during(holding, atMs)),
    ({ proc }) => proc,
  );
  const commitMsOf = commitTimer(dossier, running, fromMs, atMs);
  const members = running.map((proc) => {
    const slow = processes.faultsOn(proc.member).findLast((span) => span.fault.do === "slow" && during(span, atMs));
    const record = slow?.fault.do === "slow" ? slow.fault.record : appOf(proc, scenario)?.record;
    const workMs = record ? meanMs(record) : 0;
    const commit = commitWait(proc, workMs, commitMsOf(proc), dossier);
    const recordMs = workMs + (commit ? commit.ms / commit.records : 0);
    const arriving = sum((held.get(proc) ?? []).map(({ topic }) => rates.get(topic) ?? 0));
    return { proc, workMs, commit, recordMs, arriving, able: 1000 / recordMs, step: slow?.step ?? null };
  });
  const partitions = sum(topics.map((topic) => topic.partitions));
  const arriving = sum(topics.map(({ rate }) => rate));
  const able = sum(
    members
      .map((member) => member.able)
      .sort((a, b) => b - a)
      .slice(0, partitions),
  );
  const excess = Math.max(arriving - able, sum(members.map((member) => Math.max(0, member.arriving - member.able))));
  return { atMs, partitions, arriving, members, able, excess };
}

function perSecond(rate: number): string {
  return number(rate < 10 ? rate : Math.round(rate));
}

function growTip({ arriving, partitions }: Load, recordMs: number): Tip {
  const needed = Math.floor((arriving * recordMs) / 1000) + 1;
  // Shares differ by one partition, and the member with the larger must keep up too.
  const share = Math.floor((1000 / recordMs / arriving) * partitions);
  if (share >= 1)
    return [
      `No timeout cures this. Run at least ${plural(Math.max(needed, Math.ceil(partitions / share)), "member")}, or make records quicker.`,
    ];
  return [
    `No timeout cures this: it would take ${number(needed)} members, and there ${partitions === 1 ? "is" : "are"} ${plural(partitions, "partition")}. Make records quicker, process them in parallel, or add partitions and members.`,
  ];
}

/** Set where the member would keep up, with a fifth to spare, if it waited for fewer commits. */
function commitTip({ proc, workMs, commit, arriving }: MemberLoad, { scenario }: Dossier): Tip | null {
  const spareMs = 800 / arriving - workMs;
  if (!commit || arriving === 0 || spareMs <= 0) return null;
  if (appOf(proc, scenario)?.commit === "per-record")
    return ["Waiting for a commit after each record is what holds it back: commit once a batch, or asynchronously."];
  const text = `Waiting for commits is what holds it back: set max.poll.records=${Math.ceil(commit.ms / spareMs)} or more (it is ${commit.records}), or commit asynchronously.`;
  return [text, "max.poll.records"];
}

function paceOf({ workMs, commit }: MemberLoad): string {
  const work = `at ${duration(workMs)} a record`;
  if (!commit) return work;
  return `${work}, and ${duration(commit.ms)} for a commit after ${commit.records === 1 ? "each" : `every ${number(commit.records)}`},`;
}

export function capacityDrafts(dossier: Dossier): Draft[] {
  const { run, scenario, window, faults } = dossier;
  // The load is the same from one of these moments to the next, so it is enough to look just before each.
  const changes = ofType(run.events, "step-fired").filter(({ step }) =>
    ["rate", "scale", "slow", "start", "latency"].includes(scenario.timeline[step]?.do ?? ""),
  );
  const healings = faults.flatMap(({ fault, step, endMs }) =>
    (fault.do === "slow" || fault.do === "latency") && endMs < Infinity ? [[step, endMs] as const] : [],
  );
  const edgesMs = [
    ...changes.map(({ atMs }) => atMs),
    ...new Map(healings).values(),
    Math.min(window.toMs, scenario.durationMs),
  ]
    .filter((atMs) => atMs > window.fromMs)
    .sort((a, b) => a - b);
  const overloads = edgesMs.flatMap((endMs, index) => {
    const startMs = edgesMs[index - 1] ?? window.fromMs;
    const rise = dossier.lagRise(startMs, endMs) ?? 0;
    const load = rise > 0 && endMs - startMs > NOTABLE_MS ? loadAt(dossier, startMs, endMs - 1) : null;
    return load && load.members.length > 0 && load.excess > 0 && rise >= (load.excess * NOTABLE_MS) / 1000
      ? [{ load, rise, startMs, endMs }]
      : [];
  });
  const worst = highest(overloads, ({ rise }) => rise);
  if (!worst) return [];
  const { load, rise, startMs, endMs } = worst;
  const whole = load.arriving > load.able;
  const behind = whole ? load.members : load.members.filter(({ arriving, able }) => arriving > able);
  const slowest = highest(behind, ({ recordMs, arriving }) => recordMs * (whole ? 1 : arriving)) as MemberLoad;
  const pace = paceOf(slowest);
  const names = behind.map(({ proc }) => proc.member);
  const cause = changes.findLast(({ atMs }) => atMs <= startMs)?.step;
  return [
    {
      kind: "too-little-capacity",
      incidents: overloads.map((each) => ({
        ...each,
        members: names,
        steps: [cause, ...each.load.members.map(({ step }) => step)],
      })),
      sentences: [
        whole
          ? `${perSecond(load.arriving)} records a second arrived, but ${pace} ${plural(load.members.length, "member")} can process only ${perSecond(load.able)}.`
          : `${names.length > 1 ? `${listed(names)} fell behind: ` : ""}${slowest.proc.member} got ${perSecond(slowest.arriving)} records a second, but ${pace} can process only ${perSecond(slowest.able)}.`,
        `Lag rose by ${number(rise)} between ${duration(startMs)} and ${duration(endMs)}.`,
      ],
      tips: [
        commitTip(slowest, dossier) ??
          (whole
            ? growTip(load, slowest.recordMs)
            : [
                "Kafka assigns by partition count and not by load, so the others cannot help. Make the slow members quicker, or add members so that each owns less.",
              ]),
      ],
      weight: rise,
    },
  ];
}
