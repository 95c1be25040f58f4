// A controller watches a run and adds steps to it, as Kubernetes' controllers watch a cluster and act on it.
import type { Decision } from "../../../model/controllers.ts";
import type { LabEvent } from "../../../model/events.ts";
import type { Action } from "../../../model/scenario.ts";
import type { Clock } from "../../../ports/ports.ts";
import type { Deployment } from "../deployment.ts";

export interface Controller {
  /** Is given every event as it is logged. It must not add a step from inside this call, only from a timer. */
  see(event: LabEvent): void;
  /** Is told of each poll of a lab member whose pool has a probe that needs polling. Polls are not logged. */
  polled?(member: string, isIdle: boolean, atMs: number): void;
}

export interface ControllerContext {
  /** Its timers do not fire once the run has begun to end. */
  clock: Clock;
  deployment: Deployment;
  /** Carries out a step now, and logs it with the reason. */
  add(action: Action, by: Decision): void;
}
