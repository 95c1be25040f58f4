import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { readLog } from "../../analysis/observations/run.ts";
import { summarize } from "../../analysis/summary.ts";
import type { LabEvent } from "../../model/events.ts";
import { pack, renderLivePage } from "../html.ts";
import { viewOf } from "../view.ts";

const MAX_CONNECTIONS = 64;
const UPDATE_EVERY_MS = 500;
/** Each update reads the whole log again, so updates are spaced to use at most this share of one core. */
const CPU_SHARE = 0.05;
/** How long a page may take to read the last update. */
const LINGER_MS = 2_000;

const HEADERS = {
  "cache-control": "no-store",
  "content-security-policy": "frame-ancestors 'none'",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
};

/** Refuses other host names, to prevent DNS rebinding. Any port is accepted, because a tunnel may change it. */
function isOwn({ headers: { host = "", origin } }: IncomingMessage): boolean {
  return /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host) && (origin === undefined || origin === `http://${host}`);
}

/** Serves the page at `/`, and its data as server-sent events at `/updates`. With no page open it computes nothing. */
export class WatchServer {
  readonly #http = createServer((request, response) => this.#answer(request, response));
  readonly #page = renderLivePage();
  readonly #events: LabEvent[] = [];
  readonly #readers = new Set<ServerResponse>();
  #latest = { events: 0, packed: "" };
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly title: string) {}

  /** Resolves to the page's address. */
  async listen(): Promise<string> {
    this.#http.maxConnections = MAX_CONNECTIONS;
    await once(this.#http.listen(0, "127.0.0.1"), "listening");
    this.#update();
    return `http://127.0.0.1:${(this.#http.address() as AddressInfo).port}/`;
  }

  add(events: LabEvent[]): void {
    for (const event of events) this.#events.push(event);
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer);
    const began = this.#events.length > 0 && this.#readers.size > 0;
    const last = began ? `event: ended\ndata: ${this.#pack(false)}\n\n` : "";
    const closed = once(this.#http.close(), "close");
    for (const reader of this.#readers) reader.end(last);
    const timer = setTimeout(() => this.#http.closeAllConnections(), LINGER_MS);
    await closed;
    clearTimeout(timer);
  }

  #answer(request: IncomingMessage, response: ServerResponse): void {
    const head = (status: number, type: string): ServerResponse =>
      response.writeHead(status, { ...HEADERS, connection: "close", "content-type": `${type}; charset=utf-8` });
    if (!isOwn(request)) head(403, "text/plain").end("This page is served only to itself, on loopback.\n");
    else if (request.method !== "GET") head(405, "text/plain").end("Only GET is served.\n");
    else if (request.url === "/") head(200, "text/html").end(this.#page);
    else if (request.url !== "/updates") head(404, "text/plain").end("Not found.\n");
    else {
      head(200, "text/event-stream").write(this.#latest.packed ? `data: ${this.#latest.packed}\n\n` : "\n");
      this.#readers.add(response.on("close", () => this.#readers.delete(response)));
    }
  }

  #update(): void {
    const startMs = performance.now();
    if (this.#readers.size > 0 && this.#events.length > this.#latest.events) {
      this.#latest = { events: this.#events.length, packed: this.#pack(true) };
      // An update replaces all before it, so a page that has stopped reading can miss some.
      for (const reader of this.#readers)
        if (!reader.writableNeedDrain) reader.write(`data: ${this.#latest.packed}\n\n`);
    }
    const restMs = Math.max(UPDATE_EVERY_MS, (performance.now() - startMs) / CPU_SHARE);
    this.#timer = setTimeout(() => this.#update(), restMs);
  }

  #pack(running: boolean): string {
    const observed = readLog(this.#events);
    const view = viewOf(observed, summarize(observed, null), running && !observed.end);
    return pack({ title: this.title, runs: [{ label: this.title, view }] });
  }
}
