import type { MemberSpec } from "../../model/control.ts";
import { callbackMs } from "../../model/scenario.ts";
import { countPartitions, subtract, type TopicPartitions } from "../../protocol/partitions.ts";
import { isEagerStrategy } from "../../protocol/rebalance-protocol.ts";
import type { Callback } from "../thread-messages.ts";

/** Decides how long each rebalance callback takes. It must be told of every callback, in order. */
export class CallbackTimes {
  readonly #isEager: boolean;
  /** What an eager member revoked at the start of this rebalance. It keeps their state, in case it gets them back. */
  #kept: TopicPartitions = [];

  constructor(private readonly spec: MemberSpec) {
    const { "group.protocol": protocol, "partition.assignment.strategy": strategy } = spec.settings;
    this.#isEager = protocol === "classic" && isEagerStrategy(strategy);
  }

  begin(name: Callback["name"], partitions: TopicPartitions): { durationMs: number; newPartitions?: number } {
    const { app } = this.spec;
    const kept = this.#kept;
    this.#kept = this.#isEager && name === "revoked" ? partitions : [];
    if (name !== "assigned") return { durationMs: callbackMs(app, "revoke", countPartitions(partitions)) };
    if (!app.onAssignEachMs) return { durationMs: app.onAssignMs };
    const newPartitions = countPartitions(subtract(partitions, kept));
    return { durationMs: callbackMs(app, "assign", newPartitions), newPartitions };
  }
}
