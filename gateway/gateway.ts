import type { BrokerProcess, ProcessPorts } from "../coordinator/process.ts";
import type { KafkaOrder } from "../ipc/child.ts";
import type { CoordinatorCommand, CoordinatorReport, CoordinatorSpec } from "../model/control.ts";
import type { Accept } from "../ports/ports.ts";
import type { GatewayContext } from "./context.ts";

/** Connects the gateway's parts to each other and to the process's orders. */
export class Gateway implements BrokerProcess {
  constructor(private readonly ports: ProcessPorts) {}

  begin(spec: CoordinatorSpec): Accept {
    const { clock, report } = this.ports;
    const context: GatewayContext = { spec: spec as GatewayContext["spec"], clock, report };
    context.report({ type: "coordinator-started", incarnation: spec.incarnation });
    return () => ({ message() {}, closed() {} });
  }

  kafkaOrder(_order: KafkaOrder): void {}

  command(command: CoordinatorCommand): void {
    if (command.do === "sample") this.ports.report({ type: "sampled" });
  }

  observe(_report: CoordinatorReport): void {}
}
