// A member's background thread. It holds the coordinator connection, and receives the runner's commands while the main
// thread is blocked.
import { type MessagePort, workerData } from "node:worker_threads";
import { type MemberOrder, openControl } from "../ipc/child.ts";
import { keepTimerRunning, measuredClock } from "../ipc/lateness.ts";
import { webSocketDial } from "../ipc/websocket-dial.ts";
import type { MemberReport } from "../model/control.ts";
import { createMembership } from "./group/create-membership.ts";
import { interruptsWork, type ToApplication, type ToMembership } from "./thread-messages.ts";

export interface WorkerData {
  port: MessagePort;
  /** How many commands and poll requests the main thread has yet to read. It blocks only while this is 0. */
  unread: Int32Array;
}

export type FromWorker = MemberOrder | ToApplication;

const { port, unread }: WorkerData = workerData;

function post(message: FromWorker): void {
  const urgent = interruptsWork(message);
  if (urgent) Atomics.add(unread, 0, 1);
  port.postMessage(message);
  if (urgent) Atomics.notify(unread, 0);
}

const report = (body: MemberReport): void => send([{ atMs: clock.nowMs(), report: body }]);
const clock = measuredClock(report);

const send = openControl<MemberOrder>(
  (order) => {
    if (order.do === "begin") {
      clock.originMs = order.originMs;
      keepTimerRunning(clock);
      const membership = createMembership(order.spec, {
        clock,
        dial: webSocketDial(order.links.coordinator),
        report,
        post,
      });
      port.on("message", (message: ToMembership) => membership.message(message));
    }
    post(order);
  },
  // The main thread may never unblock, so only a signal can end the process.
  () => process.kill(process.pid, "SIGKILL"),
);
send([{ booted: true }]);
