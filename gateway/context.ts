// What the parts of the gateway share.
import type { CoordinatorReport, CoordinatorSpec, KafkaRunSpec } from "../model/control.ts";
import type { Clock } from "../ports/ports.ts";

export interface GatewayContext {
  spec: CoordinatorSpec & { kafka: KafkaRunSpec };
  clock: Clock;
  report(report: CoordinatorReport): void;
}
