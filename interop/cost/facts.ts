// Reads what the consumers of the trials logged. All times are on the clock of `Date.now()`.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { append } from "../../util/collections.ts";
import { loggedAtMs } from "../kafka/jvm.ts";

/** Both times count from the start of the batch, so the first is negative. */
type BatchRecord = [partition: number, offset: number, appendedMs: number, finishedMs: number];

/** `member` names one process: a restarted member has a new name. */
export type Fact = { atMs: number; member: string } & (
  | { type: "started" | "killed" | "exited" | "heartbeat" }
  | { type: "failed"; message: string }
  | { type: "assigned" | "revoked" | "lost"; partitions: number[] }
  /** Records that would have been finished later than `tookMs` were cut off by a kill. */
  | { type: "batch"; records: BatchRecord[]; tookMs: number }
  /** The client has begun a rebalance. An eager or KIP-848 member no longer fetches what it is going to revoke. */
  | { type: "rebalance-began" }
);

const SOURCE = /clientId=([^,]+), groupId=([^\]]+)\]/;
const REBALANCE_BEGAN = /Executing onJoinPrepare|Reconciling assignment/;

/** The facts that only the client's own log has, by group id. */
function readClientLog(folder: string): Map<string, Fact[]> {
  const byGroup = new Map<string, Fact[]>();
  for (const line of readFileSync(join(folder, "clients.log"), "utf8").split("\n")) {
    const [, member, group] = SOURCE.exec(line) ?? [];
    if (!member || !group || !REBALANCE_BEGAN.test(line)) continue;
    append(byGroup, group, { atMs: loggedAtMs(line), member, type: "rebalance-began" });
  }
  return byGroup;
}

/** Returns a function that reads one trial's facts, in the order of their times. */
export function openFacts(folder: string): (trialId: string) => Fact[] {
  const logged = readClientLog(folder);
  return (trialId) => {
    const lines = readFileSync(join(folder, `${trialId}.jsonl`), "utf8")
      .trimEnd()
      .split("\n");
    const facts = lines.map((line): Fact => JSON.parse(line));
    return [...(logged.get(trialId) ?? []), ...facts].sort((a, b) => a.atMs - b.atMs);
  };
}
