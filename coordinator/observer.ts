import type { CoordinatorReport } from "../model/control.ts";
import type { Clock } from "../ports/ports.ts";
import type { Offsets } from "./offsets.ts";
import { TrafficLog } from "./traffic-log.ts";

/** Logs the lab coordinator's traffic, and samples its offsets. */
export class Observer extends TrafficLog {
  constructor(
    clock: Clock,
    private readonly offsets: Offsets,
    report: (report: CoordinatorReport) => void,
  ) {
    super(clock, report);
  }

  sample(final: boolean): void {
    const nowMs = this.clock.nowMs();
    for (const group of this.offsets.groupIds()) {
      let lag = 0;
      for (const log of this.offsets.topicsOf(group)) {
        const topic = log.spec.name;
        const lookUp = this.offsets.committed(group, topic);
        const { partitions } = log.metadata();
        for (let partition = 0; partition < partitions.length; partition++) {
          lag += Math.max(0, log.endOffset(partition, nowMs) - Math.max(0, lookUp(partition).committedOffset));
        }
        if (!final) continue;
        const committed = partitions.map((_, partition) => lookUp(partition).committedOffset);
        const end = partitions.map((_, partition) => log.endOffset(partition, nowMs));
        this.report({ type: "offsets-final", group, topic, committed, end });
      }
      this.report({ type: "offsets-sampled", group, lag, commits: this.takeCommitCount(group) });
    }
  }
}
