/** The part of a run that is measured. */
export interface Window {
  fromMs: number;
  toMs: number;
  /** False for a log that was cut short, which lacks the members' last progress. */
  whole: boolean;
}

export function lengthWithin({ startMs, endMs }: { startMs: number; endMs: number }, { fromMs, toMs }: Window): number {
  return Math.max(0, Math.min(endMs, toMs) - Math.max(startMs, fromMs));
}
