import type { LabEvent } from "../model/events.ts";
import { Narrator } from "../report/narrator.ts";
import { statusLine } from "../report/status-line.ts";
import { painter, plain } from "../report/text.ts";
import { openWatch } from "../report/watch/watch.ts";
import { print } from "./output.ts";
import { ProgressLine, REDRAW_EVERY_MS } from "./progress-line.ts";

interface Display {
  event(event: LabEvent): void;
  close(): Promise<void>;
}

/**
 * Shows a live run: in lines, with a progress bar below them on a terminal and, given a `watchTitle`, as a page on
 * loopback.
 */
export async function openDisplay(stream: NodeJS.WriteStream, watchTitle: string | null): Promise<Display> {
  const [narrator, progress, paint] = [new Narrator(), new ProgressLine(), painter(stream)];
  const hasBar = stream.isTTY && process.stderr.isTTY && process.env.TERM !== "dumb";
  let timer: NodeJS.Timeout | undefined;
  const say = (line: string): void => {
    if (hasBar) progress.clear();
    print(stream, [line]);
  };
  const watch = watchTitle === null ? null : await openWatch(watchTitle, (message) => say(plain(message)));
  if (watch) say(`Watch it at ${paint("bold", watch.url)}`);

  const startBar = (): void => {
    const startMs = performance.now();
    timer = setInterval(() => {
      // A line that wrapped could not be drawn over. A terminal of unknown width reports 0.
      progress.show(statusLine(narrator.run, performance.now() - startMs).slice(0, (process.stderr.columns || 80) - 1));
    }, REDRAW_EVERY_MS);
  };
  return {
    event(event) {
      watch?.event(event);
      if (hasBar && event.type === "run-started") startBar();
      const line = narrator.tell(event);
      if (!line) return;
      const time = paint("dim", `${(line.atMs / 1000).toFixed(1).padStart(7)} s`);
      say(`${time}  ${line.style ? paint(line.style, plain(line.text)) : plain(line.text)}`);
    },
    async close() {
      clearInterval(timer);
      if (timer) progress.clear();
      await watch?.close();
    },
  };
}
