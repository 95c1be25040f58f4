import type { BrokerProcess, ProcessPorts } from "../coordinator/process.ts";
import { RequestFaults } from "../coordinator/request-faults.ts";
import type { KafkaOrder } from "../ipc/child.ts";
import type { CoordinatorCommand, CoordinatorReport, CoordinatorSpec } from "../model/control.ts";
import type { Accept } from "../ports/ports.ts";
import { BrokerWatch } from "./broker-watch.ts";
import { KafkaClient } from "./client/kafka-client.ts";
import type { GatewayContext } from "./context.ts";
import { KafkaGroups } from "./groups/group-observer.ts";
import { DESCRIBE_EVERY_MS } from "./groups/group-watch.ts";
import { LabMembers } from "./members/lab-members.ts";
import { PassThrough } from "./passthrough/pass-through.ts";

/** Connects the gateway's parts to each other and to the process's orders. */
export class Gateway implements BrokerProcess {
  #parts: { context: GatewayContext; groups: KafkaGroups; members: LabMembers } | null = null;
  readonly #programs: PassThrough;
  readonly #faults: RequestFaults;

  constructor(private readonly ports: ProcessPorts) {
    this.#programs = new PassThrough(ports.send);
    this.#faults = new RequestFaults(ports.report);
  }

  begin(spec: CoordinatorSpec): Accept {
    const { clock, report } = this.ports;
    const context: GatewayContext = {
      spec: spec as GatewayContext["spec"],
      clock,
      report,
    };
    report({ type: "coordinator-started", incarnation: spec.incarnation, describeEveryMs: DESCRIBE_EVERY_MS });
    const groups = new KafkaGroups(context);
    const members = new LabMembers(context, groups, this.#faults);
    const brokers = new BrokerWatch(new KafkaClient(context.spec.kafka.bootstrap, "rebalance-lab-brokers"), report);
    void brokers.run();
    this.#programs.begin(context, { groups, faults: this.#faults, liveBrokers: () => brokers.present });
    this.#parts = { context, groups, members };
    return members.accept;
  }

  kafkaOrder(order: KafkaOrder): void {
    this.#programs.order(order);
  }

  command(command: CoordinatorCommand): void {
    if (!this.#parts) return;
    const { context, groups, members } = this.#parts;
    this.#programs.command(command);
    switch (command.do) {
      case "change-topic":
        groups.topicChanged(command.topic, command.partitions);
        break;
      case "drop":
      case "refuse":
        this.#faults.add(command);
        break;
      case "send-payloads":
        members.throttled[command.on ? "add" : "delete"](command.member);
        break;
      case "sample":
        groups.finish().then((atMs) => context.report({ type: "sampled" }, atMs));
    }
  }

  observe(report: CoordinatorReport): void {
    this.#programs.observe(report);
  }
}
