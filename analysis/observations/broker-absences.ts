import type { LabEvent } from "../../model/events.ts";

/** A time in which a broker of a real cluster did not answer, or was not in its metadata. */
export interface BrokerAbsence {
  broker: number;
  startMs: number;
  /** Infinity if it did not come back. */
  endMs: number;
}

export function brokerAbsences(events: LabEvent[]): BrokerAbsence[] {
  const absences: BrokerAbsence[] = [];
  for (const event of events) {
    if (event.type === "broker-left") absences.push({ broker: event.broker, startMs: event.atMs, endMs: Infinity });
    if (event.type !== "broker-joined") continue;
    // A broker that is new to the cluster ends no absence.
    const absence = absences.findLast(({ broker }) => broker === event.broker);
    if (absence) absence.endMs = event.atMs;
  }
  return absences;
}
