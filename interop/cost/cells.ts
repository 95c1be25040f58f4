// Each cell is one definition, from which both the trial on real Kafka and the lab's scenario are made.
import type { KafkaProperties } from "../kafka/broker.ts";

export interface Workload {
  members: number;
  partitions: number;
  /** Records a second, over the whole topic. */
  rate: number;
  batchEveryMs: number;
  record: { p50Ms: number; p99Ms: number };
}

type Change =
  | { do: "scale-out" }
  | { do: "crash" }
  /** One member is stopped each `everyMs`, and starts again `downMs` after it has closed. */
  | { do: "deploy"; everyMs: number; downMs: number };

export const PROTOCOLS = {
  eager: {},
  cooperative: { "partition.assignment.strategy": "cooperative-sticky" },
  static: { "group.instance.id": "$member" },
  kip848: { "group.protocol": "consumer" },
} satisfies Record<string, KafkaProperties>;

type Protocol = keyof typeof PROTOCOLS;

export interface Cell {
  /** Cells with the same `situation` differ only in their protocol, so they can be ranked. */
  situation: string;
  protocol: Protocol;
  workload: Workload;
  change: Change;
  /** How long the figures are taken, from the change on. */
  observeMs: number;
}

/** The change comes within this time after the quiet time. It covers a heartbeat interval and an auto-commit interval. */
export const CHANGE_WITHIN_MS = 5_000;

/**
 * A cost depends mostly on where the change falls between two heartbeats and two commits. So the trials of a cell, and
 * the lab's seeds, each get an equal part of that time. Random moments would need many more trials for the same median.
 */
export function changeAfterMs(index: number, count: number): number {
  return Math.round((CHANGE_WITHIN_MS * (index + 0.5)) / count);
}

export function nameOf({ situation, protocol }: Cell): string {
  return `${situation}.${protocol}`;
}

const FOUR: Workload = { members: 4, partitions: 12, rate: 36, batchEveryMs: 700, record: { p50Ms: 40, p99Ms: 500 } };
const SIX: Workload = { members: 6, partitions: 18, rate: 108, batchEveryMs: 500, record: { p50Ms: 20, p99Ms: 200 } };
const TWELVE: Workload = { members: 12, partitions: 48, rate: 600, batchEveryMs: 200, record: { p50Ms: 8, p99Ms: 80 } };

function cells(situation: string, protocols: Protocol[], rest: Omit<Cell, "situation" | "protocol">): Cell[] {
  return protocols.map((protocol) => ({ situation, protocol, ...rest }));
}

const ALL: Protocol[] = ["eager", "cooperative", "static", "kip848"];

const CELLS: Cell[] = [
  ...cells("scale-out-12", ["eager", "cooperative"], {
    workload: TWELVE,
    change: { do: "scale-out" },
    observeMs: 25_000,
  }),
  ...cells("scale-out-6", ["eager", "cooperative", "kip848"], {
    workload: SIX,
    change: { do: "scale-out" },
    observeMs: 25_000,
  }),
  ...cells("deploy-6", ALL, {
    workload: SIX,
    change: { do: "deploy", everyMs: 11_000, downMs: 4_000 },
    observeMs: 75_000,
  }),
  ...cells("crash-6", ALL, { workload: SIX, change: { do: "crash" }, observeMs: 75_000 }),
  ...cells("deploy-4", ["eager", "cooperative", "kip848"], {
    workload: FOUR,
    change: { do: "deploy", everyMs: 9_000, downMs: 2_500 },
    observeMs: 40_000,
  }),
];

export function cellNamed(name: string): Cell {
  const cell = CELLS.find((each) => nameOf(each) === name);
  if (!cell) throw new Error(`No cell is named ${name}.`);
  return cell;
}
