import type { MemberProcess } from "./processes.ts";

/** A callback that only waits for one commit is no longer than an ordinary poll, and is not told apart from it. */
const MIN_CALLBACK_MS = 50;

/** A time that the application thread spent in a rebalance callback. */
export interface Callback {
  type: "assigned" | "revoked" | "lost";
  startMs: number;
  /** Infinity if the process or the run ended first. */
  endMs: number;
  /** Set if the member waited for its workers in it. */
  isDrain?: true;
}

/** The callbacks that kept the process from reading, in the order of time. */
export function longCallbacksOf({ events }: MemberProcess): Callback[] {
  const callbacks: Callback[] = [];
  let open: (Callback & { takesTime: boolean }) | null = null;
  for (const event of events) {
    if (event.type === "assigned" || event.type === "revoked" || event.type === "lost") {
      open = { type: event.type, startMs: event.atMs, endMs: Infinity, takesTime: event.takesTime ?? false };
    } else if (event.type === "drain-started" && open && !event.isShutdown) {
      open.isDrain = true;
    } else if (event.type === "callback-ended" && open) {
      if (event.atMs - open.startMs >= MIN_CALLBACK_MS) callbacks.push({ ...open, endMs: event.atMs });
      open = null;
    }
  }
  return open?.takesTime ? [...callbacks, open] : callbacks;
}
