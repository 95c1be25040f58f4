// The entry point of a member's process, whose main thread runs the application. Its one argument is the path of the
// background thread's script.
import { writeFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { MessageChannel, Worker } from "node:worker_threads";
import { APP_REPORT_FD, type ChildMessage, EXIT_CONSUMER_FAILED, type MemberStart, valuePacker } from "../ipc/child.ts";
import { latenessMeter } from "../ipc/lateness.ts";
import { webSocketDial } from "../ipc/websocket-dial.ts";
import type { MemberReport } from "../model/control.ts";
import { LiveClock } from "../ports/live-clock.ts";
import { Application } from "./app/application.ts";
import { interruptsWork } from "./thread-messages.ts";
import type { FromWorker, WorkerData } from "./worker.ts";

const { port1: port, port2 } = new MessageChannel();
const unread = new Int32Array(new SharedArrayBuffer(4));
new Worker(process.argv[2] as string, {
  workerData: { port: port2, unread } satisfies WorkerData,
  transferList: [port2],
  resourceLimits: { maxYoungGenerationSizeMb: 1 },
});

// This thread's timers are late whenever the application blocks, so only the blocks themselves are measured.
const clock = new LiveClock();
let application: Application | null = null;

const pack = valuePacker<ChildMessage>();

function report(body: MemberReport): void {
  writeFileSync(APP_REPORT_FD, pack([{ atMs: clock.nowMs(), report: body }]));
}

const woke = latenessMeter(report);

function block(untilMs: number, resume: () => void): void {
  Atomics.wait(unread, 0, 0, untilMs - clock.nowMs());
  const lateMs = clock.nowMs() - untilMs;
  if (lateMs >= 0) woke(untilMs, lateMs);
  // Two turns of Node's event loop include one I/O phase, which reads the messages and signals that came meanwhile.
  setImmediate(() => setImmediate(resume));
}

function begin({ spec, originMs, links }: MemberStart): void {
  // Without this, hundreds of identical members run V8's optimizer at the same instant and stall the machine. As a
  // command-line flag it would invalidate Node's code cache, and make each start 50% slower.
  setFlagsFromString("--no-opt");
  clock.originMs = originMs;
  const started = new Application(spec, {
    clock,
    dial: webSocketDial(links.data),
    report,
    post: (message) => port.postMessage(message),
    block,
    timerFired: woke,
    exit: (failed) => process.exit(failed ? EXIT_CONSUMER_FAILED : 0),
  });
  application = started;
  process.on("SIGTERM", () => started.shutDown());
  started.start();
}

port.on("message", (message: FromWorker) => {
  if (interruptsWork(message)) Atomics.sub(unread, 0, 1);
  if ("kind" in message) application?.message(message);
  else if (message.do === "begin") begin(message);
  else application?.command(message);
});
