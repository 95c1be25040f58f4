import type { CoordinatorReport, CoordinatorSpec } from "../model/control.ts";
import { VirtualClock } from "../netsim/virtual-clock.ts";
import type { Api, ReplyBody, Request, RequestBody } from "../protocol/messages.ts";
import { BROKER_DEFAULTS, type BrokerSettings } from "../protocol/settings.ts";
import { Coordinator } from "./coordinator.ts";
import { Store } from "./store.ts";

export function testSpec(settings: Partial<BrokerSettings>, incarnation = 0): CoordinatorSpec {
  return {
    incarnation,
    seed: 1,
    settings: { ...BROKER_DEFAULTS, "group.initial.rebalance.delay.ms": 0, ...settings },
    topics: [{ name: "a", partitions: 4, rate: 0, backlog: 400, batchEveryMs: 500, recordBytes: 1000 }],
    topicChanges: [],
    groups: [],
    freshGroup: true,
    sampleEveryMs: 3_600_000,
  };
}

/** A coordinator on the virtual clock, with topic `a` of four partitions, that tests call directly. */
export class TestBroker {
  readonly clock = new VirtualClock();
  readonly events: CoordinatorReport[] = [];
  readonly coordinator: Coordinator;

  constructor(
    settings: Partial<BrokerSettings> = {},
    store = new Store(),
    incarnation = 0,
    overrides: Partial<CoordinatorSpec> = {},
  ) {
    const spec = { ...testSpec(settings, incarnation), ...overrides };
    this.coordinator = new Coordinator(spec, { clock: this.clock, store, report: (event) => this.events.push(event) });
  }

  /** `reply` is undefined for as long as the request is parked. */
  send<A extends Api>(api: A, body: RequestBody<A>, apiVersion?: number): { reply?: ReplyBody<A> } {
    const call: { reply?: ReplyBody<A> } = {};
    this.coordinator.handle({ api, body, clientId: "client", member: "test", apiVersion } as Request, (reply) => {
      call.reply = reply as ReplyBody<A>;
    });
    this.clock.advance(0);
    return call;
  }
}
