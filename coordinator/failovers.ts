import { isGroupApi } from "../model/refusals.ts";
import type { Failover } from "../model/scenario.ts";
import { Deadline } from "../ports/deadline.ts";
import type { Clock } from "../ports/ports.ts";
import { Code, type ErrorCode } from "../protocol/errors.ts";
import type { ConnectionState } from "./connection.ts";

/** Admin requests that would find no group while the groups are not loaded. */
const GROUP_ADMIN_APIS = ["ListGroups", "DescribeGroups", "ConsumerGroupDescribe", "DeleteGroups", "OffsetDelete"];

/**
 * Moves the groups to another broker. The lab has one process for both brokers, so a connection stands for the broker
 * that was the coordinator when the connection was first used for a group.
 */
export class Failovers {
  #count = 0;
  #signal: Failover["signal"] = "stop";
  /** Until then the cluster has not noticed that the old broker is dead, and no broker has the groups. */
  #detectedAtMs = 0;
  #isLoaded = true;
  readonly #loaded: Deadline;

  constructor(
    private readonly clock: Clock,
    private readonly groups: { unload(): void; load(): void },
  ) {
    this.#loaded = new Deadline(clock, () => {
      this.#isLoaded = true;
      groups.load();
    });
  }

  /** A failover that begins during another one ends no sooner than that one would have. */
  begin({ signal, detectionMs, loadingMs }: Failover): void {
    this.#count++;
    this.#signal = signal;
    this.#detectedAtMs = Math.max(this.#detectedAtMs, this.clock.nowMs() + detectionMs);
    const loadedAtMs = this.clock.nowMs() + detectionMs + loadingMs;
    this.#loaded.set(this.#isLoaded ? loadedAtMs : Math.max(loadedAtMs, this.#loaded.dueMs));
    this.#isLoaded = false;
    this.groups.unload();
  }

  /** Whether this request, or its reply, meets a broker that was killed. The listener then closes the connection. */
  closes(api: string, connection: ConnectionState): boolean {
    if (this.#count === 0 || api === "FindCoordinator") return false;
    // Admin clients retry after a closed connection as they do after COORDINATOR_LOAD_IN_PROGRESS.
    if (!isGroupApi(api)) return !this.#isLoaded && GROUP_ADMIN_APIS.includes(api);
    return this.#isUndetected || (this.#signal === "kill" && this.#leadsToOldBroker(connection));
  }

  /** The answer to a group request that must not reach its handler, or null for any other. */
  answer(api: string, connection: ConnectionState): ErrorCode | null {
    // A real cluster names the dead broker, and the client backs off when it cannot connect to that.
    if (api === "FindCoordinator" && this.#isUndetected) return Code.COORDINATOR_NOT_AVAILABLE;
    const hasMoved = this.#leadsToOldBroker(connection);
    connection.failoversSeen = this.#count;
    if (api === "FindCoordinator") return null;
    if (hasMoved) return Code.NOT_COORDINATOR;
    if (this.#isLoaded) return null;
    // Kafka accepts every classic heartbeat while it loads, so that no member rejoins because of the move.
    return api === "Heartbeat" ? Code.NONE : Code.COORDINATOR_LOAD_IN_PROGRESS;
  }

  /** Whether the requests that were parked at the last failover went down with a killed broker, unanswered. */
  get losesReplies(): boolean {
    return !this.#isLoaded && this.#signal === "kill";
  }

  get #isUndetected(): boolean {
    return !this.#isLoaded && this.clock.nowMs() < this.#detectedAtMs;
  }

  #leadsToOldBroker({ failoversSeen = this.#count }: ConnectionState): boolean {
    return failoversSeen < this.#count;
  }
}
