import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type { LabEvent } from "../../model/events.ts";
import { LabFailure } from "../../util/failures.ts";
import { heapBudgetBytes, RAISE_THE_HEAP, size } from "./machine.ts";

/** A full collection is slow, so the next waits until the heap has grown by this share of the budget. */
const RECHECK_SHARE = 0.25;
/** The memory that the analysis and the report will need, per event and per assignment of a partition. */
const ANALYSIS_BYTES = { event: 200, assignment: 600 };

/** Fails a run whose log is outgrowing the heap, while there is still room to analyse it. Otherwise V8 would crash. */
export class HeapWatch {
  readonly #budgetBytes = heapBudgetBytes();
  #reservedBytes = 0;
  #checkAtBytes = this.#budgetBytes;
  #failure: LabFailure | null = null;

  /** Call this for each event that is kept in memory. */
  keep(event: LabEvent): void {
    this.#reservedBytes += ANALYSIS_BYTES.event;
    if (event.type !== "assigned") return;
    for (const { partitions } of event.partitions) this.#reservedBytes += partitions.length * ANALYSIS_BYTES.assignment;
  }

  /** Returns a failure once the heap exceeds `slack` times the budget. `what` is the subject of its message. */
  check(what: string, slack = 1): LabFailure | null {
    if (this.#failure || this.#takenBytes() < slack * this.#checkAtBytes) return this.#failure;
    // Only a collection tells how much is garbage.
    setFlagsFromString("--expose-gc");
    runInNewContext("gc")();
    const [takenBytes, budgetBytes] = [this.#takenBytes() / slack, this.#budgetBytes];
    this.#checkAtBytes = Math.max(budgetBytes, takenBytes + RECHECK_SHARE * budgetBytes);
    if (takenBytes > budgetBytes)
      this.#failure = new LabFailure(
        `${what} outgrew the ${size(slack * budgetBytes)} of memory that it may use: ${RAISE_THE_HEAP}`,
      );
    return this.#failure;
  }

  #takenBytes(): number {
    return getHeapStatistics().used_heap_size + this.#reservedBytes;
  }
}
