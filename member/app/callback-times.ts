import type { MemberSpec } from "../../model/control.ts";
import { countPartitions, subtract, type TopicPartitions } from "../../protocol/partitions.ts";
import { isEagerStrategy } from "../../protocol/rebalance-protocol.ts";
import type { Callback } from "../thread-messages.ts";

/** Decides how long each rebalance callback takes. It must be asked about every callback, in order. */
export class CallbackTimes {
  readonly #isEager: boolean;
  /** What an eager member revoked at the start of this rebalance. It keeps their state, in case it gets them back. */
  #kept: TopicPartitions = [];

  constructor(private readonly spec: MemberSpec) {
    const { "group.protocol": protocol, "partition.assignment.strategy": strategy } = spec.settings;
    this.#isEager = protocol === "classic" && isEagerStrategy(strategy);
  }

  durationMs(name: Callback["name"], partitions: TopicPartitions): number {
    const { onAssignMs, onAssignEachMs, onRevokeMs, onRevokeEachMs = 0 } = this.spec.app;
    const kept = this.#kept;
    this.#kept = this.#isEager && name === "revoked" ? partitions : [];
    if (name !== "assigned") return onRevokeMs + onRevokeEachMs * countPartitions(partitions);
    return onAssignMs + (onAssignEachMs ? onAssignEachMs * countPartitions(subtract(partitions, kept)) : 0);
  }
}
