import { expect, test } from "vitest";
import { VirtualClock } from "../../netsim/virtual-clock.ts";
import { CONSUMER_DEFAULTS } from "../../protocol/settings.ts";
import { DelayRecorder } from "./delay-recorder.ts";
import { Recorder } from "./recorder.ts";

test("work counts up to the run's last instant, in whichever order it and the last sample are read", () => {
  const clock = new VirtualClock();
  const events = [];
  const delays = new DelayRecorder({ topics: [], pools: [], timeline: [], durationMs: 2_000, warmupMs: null }, 1);
  const recorder = new Recorder(clock, 250, delays, (event) => events.push(event));
  const report = recorder.track({ name: "w-0", client: "java", settings: CONSUMER_DEFAULTS, app: { commit: "sync" } });
  const work = (startMs, from, to) => {
    const ranges = [{ topic: "a", partition: 0, from, to }];
    report({ type: "work", startMs, recordMs: 1, ranges, batchStartMs: startMs, batchRecords: to - from }, startMs);
  };
  clock.advance(1_000);
  recorder.holdWork();
  clock.advance(100);
  work(990, 0, 5);
  work(1_000, 5, 15);
  work(1_010, 15, 20);
  recorder.finish(1_003);
  expect(events.filter(({ type }) => type === "processed")).toMatchObject([{ from: 0, to: 8 }]);
});
