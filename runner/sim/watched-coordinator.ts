import type { ConnectionState } from "../../coordinator/connection.ts";
import { Coordinator, type CoordinatorPorts } from "../../coordinator/coordinator.ts";
import type { CoordinatorCommand, CoordinatorSpec } from "../../model/control.ts";
import type { Timer } from "../../ports/ports.ts";
import type { Reply, Request } from "../../protocol/messages.ts";

interface Watcher {
  /** Whether members have used both group protocols. */
  readonly mixesProtocols: boolean;
  beforeGroupChange(): void;
  beforeDisturbance(member?: string): void;
}

/** Whether a request could make the coordinator refuse another member's commit. */
function mayChangeGroup(request: Request, mixesProtocols: boolean): boolean {
  switch (request.api) {
    case "Fetch":
    case "Heartbeat":
    case "OffsetCommit":
    case "OffsetFetch":
    case "ListOffsets":
    case "Metadata":
    case "FindCoordinator":
      return false;
    case "ConsumerGroupHeartbeat":
      // Any heartbeat can get its sender fenced. If classic members remain, the group is then downgraded.
      return mixesProtocols || request.body.memberEpoch <= 0 || request.body.topicPartitions !== null;
    default:
      return true;
  }
}

/** The coordinator of a simulation. It gives notice before it does anything that deferred members must not miss. */
export class WatchedCoordinator extends Coordinator {
  constructor(
    spec: CoordinatorSpec,
    ports: CoordinatorPorts,
    private readonly watcher: Watcher,
  ) {
    super(spec, ports);
  }

  override command(command: CoordinatorCommand): void {
    this.watcher.beforeDisturbance("member" in command ? command.member : undefined);
    super.command(command);
  }

  override handle(request: Request, respond: (reply: Reply) => void, connection?: ConnectionState): Timer | undefined {
    if (mayChangeGroup(request, this.watcher.mixesProtocols)) this.watcher.beforeGroupChange();
    return super.handle(request, respond, connection);
  }
}
