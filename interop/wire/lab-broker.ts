import { EventEmitter, once } from "node:events";
import type { Address, Advertised, ChildMessage, KafkaListening } from "../../ipc/child.ts";
import type { CoordinatorCommand, CoordinatorReport, CoordinatorSpec } from "../../model/control.ts";
import type { TopicSpec } from "../../model/scenario.ts";
import { hostTimeMs } from "../../ports/live-clock.ts";
import { BROKER_DEFAULTS, type BrokerSettings } from "../../protocol/settings.ts";
import type { Child } from "../../runner/live/agent.ts";
import { LocalAgent } from "../../runner/live/local-agent.ts";
import { LabFailure } from "../../util/failures.ts";

const host = "127.0.0.1";

type Topic = Pick<TopicSpec, "name" | "partitions"> & Partial<TopicSpec>;

/** Records the id of the process that it starts. */
class PidRecordingAgent extends LocalAgent {
  pid = 0;

  override adopt(pid: number): void {
    this.pid = pid;
    super.adopt(pid);
  }
}

/** The built coordinator in a process of its own, without a runner, for tests that bring their own clients. */
export class LabBroker {
  readonly reports: CoordinatorReport[] = [];
  /** Where the lab's own members connect. */
  readonly webSocket: Address = { host, port: 0 };
  readonly #agent = new PidRecordingAgent();
  readonly #messages = new EventEmitter();
  readonly #child: Child;
  #stopping = false;

  static async start(
    topics: Topic[] = [],
    settings: Partial<BrokerSettings> = {},
    more: Partial<CoordinatorSpec> = {},
  ): Promise<LabBroker> {
    const broker = new LabBroker();
    const spec: CoordinatorSpec = {
      incarnation: 0,
      seed: 1,
      settings: { ...BROKER_DEFAULTS, "group.initial.rebalance.delay.ms": 0, ...settings },
      topics: topics.map((topic) => ({ rate: 0, backlog: 0, batchEveryMs: 500, recordBytes: 1000, ...topic })),
      topicChanges: [],
      groups: [],
      freshGroup: true,
      sampleEveryMs: 250,
      ...more,
    };
    broker.#child.send({ do: "listen", host, port: 0 });
    broker.#child.send({ do: "begin", spec, originMs: hostTimeMs() });
    [broker.webSocket.port] = await once(broker.#messages, "booted");
    return broker;
  }

  private constructor() {
    this.#child = this.#agent.spawn("coordinator", {
      message: (message: ChildMessage) => {
        if ("report" in message) this.reports.push(message.report as CoordinatorReport);
        else if ("booted" in message) this.#messages.emit("booted", message.port);
        else if ("listening" in message) this.#messages.emit(`listening ${message.listening}`, message);
      },
      exited: ({ output }) => {
        if (!this.#stopping) throw new LabFailure(`The coordinator exited unexpectedly: ${output}`);
      },
    });
  }

  get pid(): number {
    return this.#agent.pid;
  }

  /** Opens a Kafka listener. Its id is the member's name, or "shared". */
  async listen(member: string | null = null, port = 0): Promise<Address> {
    const id = member ?? "shared";
    this.#child.send({ do: "listen-kafka", id, host, port, member });
    const [answer] = (await once(this.#messages, `listening ${id}`)) as [KafkaListening];
    if ("error" in answer) throw new LabFailure(answer.error);
    return { host, port: answer.port };
  }

  command(command: CoordinatorCommand): void {
    this.#child.send(command);
  }

  advertise(id: string, addresses: Advertised): void {
    this.#child.send({ do: "advertise", id, ...addresses });
  }

  /** Sends SIGTERM, as a scenario's `stop` step does. */
  shutDown(): void {
    this.#stopping = true;
    this.#child.signal("SIGTERM");
  }

  stop(): Promise<void> {
    this.#stopping = true;
    return this.#agent.close();
  }
}
