// Tests of the behaviour that every network shares. They check only lower bounds on time, so a busy machine cannot fail
// them.
import { expect, it } from "vitest";
import type { Direction, LinkFault } from "../model/scenario.ts";
import type { Link, LinkListener } from "../ports/ports.ts";
import { WAYS, type Way } from "./link-faults.ts";
import type { Network } from "./network.ts";

export interface Note {
  n: number;
  padding: string;
}

type AcceptNotes = (link: Link<Note>) => LinkListener<Note>;
export type DialNotes = (listener: LinkListener<Note>) => Link<Note>;

/** A network under test, with its clock and a way to talk through it. */
export interface Rig {
  network: Network;
  nowMs(): number;
  wait(durationMs: number): Promise<void>;
  /** A null `accept` refuses connections. */
  open(link: string, accept: AcceptNotes | null): Promise<DialNotes>;
}

/** Far longer than an unfaulted message takes. */
const QUIET_MS = 80;
const PATIENCE_MS = 20_000;
/** Much longer than any test waits. */
const VERY_LONG_MS = 600_000;

class End implements LinkListener<Note> {
  readonly heard: (number | "closed")[] = [];
  readonly link: Link<Note>;

  constructor(connect: DialNotes) {
    this.link = connect(this);
  }

  message({ n }: Note): void {
    this.heard.push(n);
  }

  closed(): void {
    this.heard.push("closed");
  }

  send(numbers: number[], bytes = 0): void {
    for (const n of numbers) this.link.send({ n, padding: "x".repeat(bytes) });
  }
}

let links = 0;

/** One link, with one connection made. */
export async function stage(rig: Rig) {
  const link = `worker-${links++}/0:data`;
  const accepted: End[] = [];
  const dial = await rig.open(link, (brokerLink) => {
    const end = new End(() => brokerLink);
    accepted.push(end);
    return end;
  });
  const until = async (reached: () => boolean): Promise<void> => {
    for (const giveUpMs = rig.nowMs() + PATIENCE_MS; !reached() && rig.nowMs() < giveUpMs; ) await rig.wait(1);
  };
  const hears = async (end: End, expected: End["heard"]): Promise<void> => {
    await until(() => end.heard.length >= expected.length);
    expect(end.heard.splice(0)).toEqual(expected);
  };
  const greeted = async (client: End): Promise<End> => {
    await until(() => accepted.length > 0);
    expect(accepted).toHaveLength(1);
    const broker = accepted.pop() as End;
    await hears(broker, [0]);
    expect(client.heard).toEqual([]);
    return broker;
  };
  const knock = (): End => {
    const end = new End(dial);
    end.send([0]);
    return end;
  };
  const client = knock();
  const broker = await greeted(client);
  let faults = 0;
  return {
    link,
    client,
    broker,
    accepted,
    knock,
    greeted,
    hears,
    /** The sender and the receiver of a direction. */
    ends: (way: Way): [End, End] => (way === "to-broker" ? [client, broker] : [broker, client]),
    async silent(...ends: End[]): Promise<void> {
      await rig.wait(QUIET_MS);
      expect(ends.flatMap((end) => end.heard)).toEqual([]);
    },
    async transitMs(from: End, to: End, numbers = [1], bytes = 0): Promise<number> {
      const startMs = rig.nowMs();
      from.send(numbers, bytes);
      await hears(to, numbers);
      return rig.nowMs() - startMs;
    },
    /** Resolves to a function that heals the fault. */
    async inject(fault: LinkFault): Promise<() => Promise<void>> {
      const id = faults++;
      await new Promise<void>((done) => rig.network.inject(link, id, fault, done));
      return () => new Promise((done) => rig.network.heal(link, id, done));
    },
  };
}

export const upTo = (count: number): number[] => Array.from({ length: count }, (_, index) => index + 1);
export const isolate = (direction: Direction = "both"): LinkFault => ({ do: "isolate", direction });
export const latency = (delayMs: number, direction: Direction = "both", jitterMs = 0): LinkFault => ({
  do: "latency",
  direction,
  delayMs,
  jitterMs,
});
export const bandwidth = (bytesPerSecond: number, direction: Direction = "both"): LinkFault => ({
  do: "bandwidth",
  direction,
  bytesPerSecond,
});
const reset: LinkFault = { do: "reset", direction: "both" };
const opposite = (way: Way): Way => (way === "to-broker" ? "from-broker" : "to-broker");

export function networkContract(rigOf: () => Rig): void {
  const check = (name: string, body: (on: Awaited<ReturnType<typeof stage>>, rig: Rig) => Promise<void>): void =>
    it(name, async () => {
      const rig = rigOf();
      await body(await stage(rig), rig);
    });

  for (const way of WAYS) {
    check(`delivers ${way} in order, and a close behind the data`, async ({ ends, hears }) => {
      const [from, to] = ends(way);
      from.send(upTo(200), 1000);
      from.link.close();
      await hears(to, [...upTo(200), "closed"]);
      expect(from.heard).toEqual([]);
    });

    check(`delays ${way} alone`, async ({ ends, inject, transitMs }) => {
      const [from, to] = ends(way);
      const heal = await inject(latency(60, way));
      expect(await transitMs(from, to)).toBeGreaterThanOrEqual(60);
      await heal();
      await inject(latency(VERY_LONG_MS, way));
      await transitMs(to, from);
    });

    check(`throttles ${way} alone`, async ({ ends, inject, transitMs }) => {
      const [from, to] = ends(way);
      await inject(bandwidth(100_000, way));
      expect(await transitMs(from, to, upTo(5), 2000)).toBeGreaterThanOrEqual(100);
      await transitMs(to, from, upTo(5), 1_000_000);
    });

    check(`isolates ${way} alone, whatever happens the other way`, async (on) => {
      const [from, to] = on.ends(way);
      const heal = await on.inject(isolate(way));
      from.send([1, 2]);
      await on.transitMs(to, from);
      for (const fault of [isolate(opposite(way)), latency(5, opposite(way))]) await (await on.inject(fault))();
      await on.silent(to);
      await heal();
      await on.hears(to, [1, 2]);
    });

    for (const data of [[], [1, 2]]) {
      check(`holds a close ${way} behind ${data.length} messages`, async ({ ends, inject, silent, hears }) => {
        const [from, to] = ends(way);
        const heal = await inject(isolate());
        from.send(data);
        from.link.close();
        await silent(to);
        await heal();
        await hears(to, [...data, "closed"]);
      });
    }
  }

  check("delays a close", async ({ client, broker, inject, hears }, rig) => {
    await inject(latency(60));
    const startMs = rig.nowMs();
    client.link.close();
    await hears(broker, ["closed"]);
    expect(rig.nowMs() - startMs).toBeGreaterThanOrEqual(60);
  });

  check("spends a round trip on the handshake", async ({ inject, knock, greeted }, rig) => {
    await inject(latency(30));
    const startMs = rig.nowMs();
    await greeted(knock());
    expect(rig.nowMs() - startMs).toBeGreaterThanOrEqual(90);
  });

  check("varies the delay by the jitter, and never reorders", async ({ client, broker, inject, transitMs }) => {
    await inject(latency(25, "both", 20));
    const delaysMs: number[] = [];
    for (const n of upTo(14)) delaysMs.push(await transitMs(client, broker, [n]));
    expect(Math.min(...delaysMs)).toBeGreaterThanOrEqual(5);
    expect(Math.max(...delaysMs) - Math.min(...delaysMs)).toBeGreaterThan(10);
    await transitMs(client, broker, upTo(100));
  });

  check("frees the backlog of a slow, thin link on healing", async ({ client, broker, inject, silent, hears }) => {
    const cures = [await inject(latency(VERY_LONG_MS)), await inject(bandwidth(1000))];
    client.send(upTo(3), 100_000);
    for (const heal of cures) {
      await silent(broker);
      await heal();
    }
    await hears(broker, upTo(3));
  });

  check("holds both ways, then delivers in order on the same connection", async (on, rig) => {
    for (const _ of upTo(2)) {
      const heal = await on.inject(isolate());
      for (const n of upTo(10)) {
        for (const end of [on.client, on.broker]) end.send([n]);
        await rig.wait(1);
      }
      await on.silent(on.client, on.broker);
      await heal();
      for (const end of [on.client, on.broker]) await on.hears(end, upTo(10));
    }
    await on.transitMs(on.client, on.broker);
    expect(on.accepted).toEqual([]);
  });

  check("holds a new connection", async ({ inject, knock, silent, accepted, greeted }) => {
    const heal = await inject(isolate());
    const late = knock();
    await silent(late);
    expect(accepted).toEqual([]);
    await heal();
    await greeted(late);
  });

  check("holds until the last of two isolates heals", async ({ client, broker, inject, silent, hears }) => {
    const healFirst = await inject(isolate("to-broker"));
    client.send([1]);
    await silent(broker);
    const healSecond = await inject(isolate());
    await healFirst();
    await silent(broker);
    await healSecond();
    await hears(broker, [1]);
  });

  check("lets no byte pass an isolate while a latency or a bandwidth starts and ends", async (on) => {
    const heal = await on.inject(isolate());
    for (const [index, fault] of [latency(10), bandwidth(100_000)].entries()) {
      for (const end of [on.client, on.broker]) end.send([index + 1]);
      await on.silent(on.client, on.broker);
      await (await on.inject(fault))();
    }
    await on.silent(on.client, on.broker);
    await heal();
    for (const end of [on.client, on.broker]) await on.hears(end, [1, 2]);
  });

  check("holds what a latency still delays when an isolate starts", async (on) => {
    const healLatency = await on.inject(latency(VERY_LONG_MS));
    on.client.send([1]);
    await on.silent(on.broker);
    const heal = await on.inject(isolate());
    await healLatency();
    await on.silent(on.broker);
    await heal();
    await on.hears(on.broker, [1]);
  });

  check("keeps a latency that began under an isolate", async ({ client, broker, inject, transitMs }) => {
    const heal = await inject(isolate());
    await inject(latency(60));
    await heal();
    expect(await transitMs(client, broker)).toBeGreaterThanOrEqual(60);
  });

  check("adds delays up, and takes the thinnest bandwidth", async ({ client, broker, inject, transitMs }) => {
    for (const fault of [latency(30), bandwidth(100_000), latency(40), bandwidth(10_000_000)]) await inject(fault);
    expect(await transitMs(client, broker, [1], 5000)).toBeGreaterThanOrEqual(30 + 40 + 50);
  });

  check("applies changes in the order of the calls", async ({ client, broker, link, transitMs }, { network }) => {
    const order: number[] = [];
    await new Promise<void>((done) => {
      network.inject(link, 1, isolate(), () => order.push(1));
      network.heal(link, 1, () => order.push(2));
      network.inject(link, 2, latency(20), done);
    });
    expect(order).toEqual([1, 2]);
    expect(await transitMs(client, broker)).toBeGreaterThanOrEqual(20);
  });

  check("heals a link whose client gave up while replies were held", async (on, rig) => {
    const heal = await on.inject(isolate());
    for (const n of upTo(20)) {
      on.broker.send([n]);
      await rig.wait(1);
    }
    on.client.link.close();
    await on.silent(on.broker);
    await heal();
    await on.hears(on.broker, ["closed"]);
    await on.greeted(on.knock());
  });

  check("resets an idle connection at once, and new ones until it heals", async (on) => {
    const heal = await on.inject(reset);
    for (const end of [on.client, on.broker, on.knock()]) await on.hears(end, ["closed"]);
    expect(on.accepted).toEqual([]);
    await heal();
    await on.greeted(on.knock());
  });

  check("loses what an isolate holds to a reset", async ({ client, broker, inject, silent, hears, knock, greeted }) => {
    const heal = await inject(isolate());
    for (const end of [client, broker]) end.send([1]);
    await silent(client, broker);
    await (await inject(reset))();
    for (const end of [client, broker]) await hears(end, ["closed"]);
    const next = knock();
    await silent(next);
    await heal();
    await greeted(next);
    await silent(client, broker);
  });

  check("leaves other links alone", async ({ inject }, rig) => {
    const other = await stage(rig);
    for (const fault of [isolate(), reset]) await inject(fault);
    await other.transitMs(other.client, other.broker);
  });

  check("closes a connection that the upstream refuses", async ({ hears }, rig) => {
    const dial = await rig.open(`refused-${links++}`, null);
    for (const _ of upTo(2)) await hears(new End(dial), ["closed"]);
  });
}
