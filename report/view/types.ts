// What the page is drawn from: plain JSON, so that it can be sent between threads and stored in the file.
import type { Summary } from "../../analysis/summary.ts";
import type { GroupState } from "../../model/events.ts";
import type { Distribution, Metrics } from "../../model/metrics.ts";
import type { Document } from "../document.ts";

export interface Page {
  title: string;
  runs: { label: string; view: RunView }[];
  /** Shown first, with only the timelines of the runs after it. */
  document?: Document;
  /** A comparison's page has no `runs`. It stores each apart, and reads only those that the reader opens. */
  comparison?: ComparisonView;
}

export interface ComparisonView {
  description: string;
  facts: string[];
  /** Which rows rank first. It is empty if the ranking does not tell. */
  headline: string;
  plannedRuns: number;
  /** The labels of the rows' figures. */
  columns: string[];
  /** Those of their means. There are none if every seed gave the same figures. */
  meanColumns: string[];
  /** In the order of their rank. */
  rows: ComparisonRow[];
  notes: string[];
  sweep: Sweep | null;
}

export interface ComparisonRow {
  name: string;
  /** What it sets, besides the varied values in its name. */
  settings: string[];
  isBest: boolean;
  /** Whether one of its runs ended during an outage, so that its delays are only lower bounds. */
  hasOpenOutage: boolean;
  figures: ComparedFigure[];
  means: ComparedFigure[];
  runs: RunLink[];
}

interface ComparedFigure {
  text: string;
  /** A median's range or, for the mean of a count, the share of runs in which it was above 0. */
  spread: string;
  /** What its column sorts by. */
  value: number | null;
}

export interface RunLink extends Pick<Summary, "seed" | "verdict" | "reasons"> {
  /** Names the run in the page's address. */
  id: string;
  folder: string;
  /** False if the page had no room for it. */
  isStored: boolean;
}

export interface Sweep {
  key: string;
  /** If not, the values are names, and a point's position only gives their order. */
  isNumeric: boolean;
  /** In the order of their positions. */
  points: SweepPoint[];
}

export interface SweepPoint {
  position: number;
  label: string;
  series: string;
  runs: number;
  /** How many of its runs ended during an outage. */
  openOutages: number;
  /** By metric path, a sample for each run that has that figure. */
  metrics: Record<string, number[]>;
}

/** `key` names it in the page's address, and stays the same while a live run goes on. */
export type FindingView = Summary["findings"][number] & { key: string };

export interface RunView extends Pick<Summary, "reasons" | "measuredFromMs"> {
  verdict: Summary["verdict"] | "running";
  description: string;
  /** How it was played, such as `simulated` and `seed 1`. */
  facts: string[];
  /** Where the log ends. No span goes beyond it. */
  endMs: number;
  plannedMs: number;
  /** What happened to the messages. */
  headline: { main: string; detail: string };
  caveats: string[];
  findings: FindingView[];
  worst: Summary["worst"] & { behind: BehindPartition[] };
  /** Until then the lag still holds the records that waited for the group to form. */
  lagFromMs: number;
  metrics: Metrics;
  figures: [name: string, text: string][];
  expectations: { met: boolean; message: string }[];
  faults: FaultView[];
  groups: GroupView[];
  rebalances: RebalanceView[];
  distributions: DistributionView[];
}

export interface BehindPartition {
  group: string;
  topic: string;
  partition: number;
  /** How many of its records nobody had processed when the run ended. */
  waiting: number;
  /** How long the oldest of them had waited by then. */
  oldestMs: number;
}

/** One firing of a step, or a broker's absence. One that takes no time ends where it starts. */
export interface FaultView {
  kind: string;
  startMs: number;
  endMs: number;
  label: string;
  text: string;
}

export type MemberState =
  "consuming" | "idle" | "joining" | "rejoining" | "busy" | "blocked" | "paused" | "cut off" | "evicted" | "down";

export interface MemberLane {
  name: string;
  /** Whether the lane shows the coordinator's view, because the member does not report its own state. */
  coordinatorView: boolean;
  /** Each lasts until the next. */
  states: [fromMs: number, state: MemberState][];
  /** From each eviction until the member is in the group again. */
  evictions: [fromMs: number, toMs: number, why: string][];
}

/** One span of time on several of a group's partition lanes. `members` index its member lanes. */
export type PartitionBand = [fromMs: number, toMs: number, members: number[], lanes: number[]];

export type Series = [timesMs: number[], values: number[]];

export interface GroupView {
  id: string;
  states: [fromMs: number, state: GroupState, generation: number][];
  members: MemberLane[];
  /** The partition lanes are these topics' partitions, in order. */
  topics: { name: string; partitions: number }[];
  holdings: PartitionBand[];
  outages: PartitionBand[];
  overlaps: PartitionBand[];
  series: Record<"lag" | "paused" | "heartbeatRtt", Series>;
}

export interface RebalanceView {
  /** Names it in the page's address. */
  key: string;
  group: string;
  /** Its place in the summary's history, from 1; null before the measurement began. */
  number: number | null;
  generation: number | null;
  startMs: number;
  endMs: number | null;
  cause: string;
  explanation: string;
  /** Null if every member answered in the ordinary time. */
  heldUpBy: string | null;
  absent: string[];
  cost: Summary["history"][number]["cost"] | null;
  sequence: Sequence;
}

export interface Sequence {
  members: string[];
  rows: SequenceRow[];
  hiddenMembers: number;
  hiddenRows: number;
}

export interface SequenceRow {
  atMs: number;
  /** An index into the sequence's members; null for the coordinator. */
  member: number | null;
  kind: "request" | "reply" | "note" | "fault" | "alarm" | "fenced";
  text: string;
  /** How many identical rows were merged into this one. */
  count: number;
}

/** A histogram's bin `n` holds the values from `10 ** (n / BINS_PER_DECADE)` ms up to the next bin's. */
export const BINS_PER_DECADE = 4;

export interface DistributionView extends Distribution {
  title: string;
  meaning: string;
  bins: [bin: number, count: number][];
}
