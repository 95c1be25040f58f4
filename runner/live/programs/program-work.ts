import { stripVTControlCharacters } from "node:util";
import type { MemberReport, MemberSpec } from "../../../model/control.ts";
import type { OffsetRange } from "../../../model/events.ts";
import { countRecords } from "../../../model/ranges.ts";
import { type RecordPosition, toRanges } from "../../../model/record-ids.ts";
import type { Clock } from "../../../ports/ports.ts";
import { textSearcher } from "../../../protocol/topic-regex.ts";
import type { ProcessListener } from "../../play/cluster.ts";
import type { OutputStream } from "../local-agent.ts";
import { AcksFile, rangesOf } from "./acks-file.ts";
import { ACKS, type DestinationName, type DoneCounts, OUTPUT } from "./done-counts.ts";
import { type InFlightRecords, ProcessRecords } from "./in-flight-records.ts";
import { LineSplitter } from "./line-splitter.ts";
import { PrintedRecords } from "./printed-records.ts";
import type { RecordFinder } from "./record-finder.ts";

/** What the processes of one consumer group share. */
export interface GroupWork {
  id: string;
  /** The topics that its pools subscribe to. Only their records are judged. */
  topics: Set<string>;
  inFlight: InFlightRecords;
  counts: DoneCounts;
  processes: ProgramWork[];
}

/** Collects the records that one process finishes, from its acks, its output and what it produces. */
export class ProgramWork {
  readonly records: ProcessRecords;
  readonly printed = new PrintedRecords();
  /** The records that it finished after the run had ended. Null while its work still counts. */
  finishedAfterEnd: OffsetRange[] | null = null;
  /** When it was killed or exited. Infinity if it was still running at the end of the run. */
  endMs = Infinity;
  /** Whether it exited in a way that writes out buffered output. */
  flushed = false;
  #acks: AcksFile | null = null;
  readonly #matches: ((line: string) => boolean) | null;
  /** The streams are split apart, because a write to one can land in the middle of the other's line. */
  readonly #splitters = { stdout: new LineSplitter(), stderr: new LineSplitter() };
  #unreadLines: string[] = [];
  /** Lines that may name a record whose key the lab has not read yet, with the time at which each was taken. */
  readonly #waitingLines: { lines: string[]; atMs: number }[] = [];
  #stopping = false;
  #printedWhileStopping = false;

  constructor(
    readonly spec: MemberSpec,
    readonly group: GroupWork,
    private readonly finder: RecordFinder,
    private readonly listener: Pick<ProcessListener<MemberReport>, "report">,
    private readonly clock: Clock,
  ) {
    const { done, subscribe, startAtMs } = spec;
    this.records = new ProcessRecords(startAtMs);
    this.#matches = done?.output ? textSearcher(done.output) : null;
    group.processes.push(this);
    group.inFlight.processes.add(this.records);
    for (const topic of subscribe.topics) group.topics.add(topic);
    for (const topic of done?.topics ?? []) group.counts.addUnmatched({ kind: "topic", topic }, 0);
    if (this.#matches) group.counts.addUnmatched(OUTPUT, 0);
  }

  get isAlive(): boolean {
    return this.endMs === Infinity;
  }

  get hasUnreadLines(): boolean {
    return this.#unreadLines.length > 0 || this.#waitingLines.some(({ lines }) => lines.length > 0);
  }

  followAcks(path: string): void {
    this.#acks = new AcksFile(path);
  }

  output(bytes: Buffer, stream: OutputStream): void {
    this.#printedWhileStopping ||= this.#stopping && stream === "stdout";
    if (this.#matches) for (const line of this.#splitters[stream].push(bytes)) this.#unreadLines.push(line);
  }

  /** Counts the acks and the output lines that have come since the previous call. `last` closes the acks file. */
  read(last = false): void {
    const nowMs = this.clock.nowMs();
    this.finished(ACKS, this.#acks?.read(last) ?? [], nowMs);
    this.#waitingLines.push({ lines: this.#unreadLines.splice(0), atMs: nowMs });
    const count = this.#waitingLines.findLastIndex(({ atMs }) => atMs <= this.finder.keysKnownUntilMs) + 1;
    for (const { lines, atMs } of this.#waitingLines.splice(0, count)) {
      const printed = lines.flatMap((line) => this.#recordsInLine(line));
      this.printed.add(toRanges(printed), atMs);
      this.finished(OUTPUT, printed, atMs);
    }
  }

  finished(destination: DestinationName, positions: RecordPosition[], atMs: number): void {
    const { topics, counts, inFlight } = this.group;
    const judged = positions.filter(({ topic }) => topics.has(topic));
    if (judged.length === 0) return;
    const passes = counts.add(destination, judged, destination === ACKS ? 1 : (this.spec.done?.perRecord ?? 1));
    if (passes.length === 0) return;
    inFlight.finished(this.records, passes, atMs);
    const ranges = rangesOf(passes);
    if (this.finishedAfterEnd) {
      for (const range of ranges) this.finishedAfterEnd.push(range);
      return;
    }
    const batch = { batchStartMs: atMs, batchRecords: countRecords(ranges) };
    this.listener.report({ type: "work", startMs: atMs, recordMs: 0, ranges, ...batch }, atMs);
  }

  signalled(signal: string): void {
    this.#stopping ||= signal === "SIGTERM";
    if (signal === "SIGKILL") this.#ended();
  }

  /** `code` is null if a signal ended the process. */
  exited(code: number | null): void {
    // A JVM exits with 143 after SIGTERM, and so does a wrapper whose child that signal has killed. Only one that
    // went on printing can be trusted to have shut down properly.
    this.flushed = this.isAlive && (code === 0 || (code !== null && this.#printedWhileStopping));
    if (this.flushed) this.#unreadLines.push(this.#splitters.stdout.unfinished, this.#splitters.stderr.unfinished);
    this.#ended();
    this.read(true);
    if (!this.finishedAfterEnd) this.#reportIgnoredAcks();
  }

  /** Called when the run ends. Records that it finishes from now on are not part of the run. */
  stopCounting(): void {
    this.read();
    if (!this.finishedAfterEnd) this.#reportIgnoredAcks();
    this.finishedAfterEnd ??= [];
  }

  /** A process that ends after the end of the run does not make its in-flight records lost. */
  #ended(): void {
    if (!this.finishedAfterEnd) this.endMs = Math.min(this.endMs, this.clock.nowMs());
  }

  #recordsInLine(line: string): RecordPosition[] {
    const text = stripVTControlCharacters(line).trimEnd();
    // The search for ids comes first, because it is much faster than the user's pattern.
    const positions = this.finder.find(text).filter(({ topic }) => this.group.topics.has(topic));
    if (positions.length === 0 || this.#matches?.(text)) return positions;
    this.group.counts.addUnmatched(OUTPUT, 1);
    return [];
  }

  #reportIgnoredAcks(): void {
    const ignored = this.#acks?.ignored;
    if (!ignored?.lines) return;
    this.listener.report({ type: "acks-ignored", ...ignored }, this.clock.nowMs());
    ignored.lines = 0;
  }
}
