// The order in which a set of changes can be deployed to a running group.
import { CLIENTS } from "../../model/clients.ts";
import type { ConfigChanges } from "../../model/spelling.ts";
import { isEagerStrategy } from "../../protocol/rebalance-protocol.ts";
import { type Consumer, usesClassic, withRemedy } from "./remedy.ts";
import { heartbeatMsOf, sessionMsOf } from "./timers.ts";

export interface Deploy {
  changes: ConfigChanges;
  /** False when old and new members cannot share a group, so that all the old ones must stop first. */
  rolling: boolean;
  /**
   * How long the coordinator keeps the members that this deploy stops. It is 0 unless they are static, since a static
   * member does not leave when it closes. A deploy that is not rolling must keep the group down for this long, unless
   * the members are removed with the admin client. After a rolling one, wait this long before the next.
   */
  waitMs: number;
  /** A sentence. */
  why: string;
}

/** Why old and new members cannot share a group, or null when they can. */
function whyNotRolling(before: Consumer, after: Consumer): string | null {
  if (usesClassic(before) !== usesClassic(after)) {
    const policy = before.broker["group.consumer.migration.policy"];
    const isAllowed = policy === "bidirectional" || policy === (usesClassic(before) ? "upgrade" : "downgrade");
    return isAllowed ? null : `The broker's group.consumer.migration.policy is ${policy}.`;
  }
  const isEager = ({ settings }: Consumer): boolean => isEagerStrategy(settings["partition.assignment.strategy"]);
  if (!usesClassic(after) || CLIENTS[after.client].mixesAssignors || isEager(before) === isEager(after)) return null;
  return `${after.client} cannot list eager and cooperative assignors together, so old and new members cannot share a group.`;
}

function lingerMs(consumer: Consumer): number {
  // The extra heartbeat interval keeps the new members from racing the old members' expiry.
  return consumer.settings["group.instance.id"] === null ? 0 : sessionMsOf(consumer) + heartbeatMsOf(consumer);
}

export function deploysOf(consumer: Consumer, changes: ConfigChanges): Deploy[] {
  const after = withRemedy(consumer, { changes });
  const why = whyNotRolling(consumer, after);
  if (why !== null) return [{ changes, rolling: false, waitMs: lingerMs(consumer), why }];

  const deploys: Deploy[] = [];
  let current = consumer;
  const add = (part: ConfigChanges, why: string): void => {
    if (Object.keys(part).length === 0) return;
    deploys.push({ changes: part, rolling: true, waitMs: lingerMs(current), why });
    current = withRemedy(current, { changes: part });
  };
  const { "group.instance.id": instanceId, ...others } = changes;
  const idComesLast =
    Boolean(instanceId) && ("partition.assignment.strategy" in changes || "group.protocol" in changes);
  const first = idComesLast ? others : changes;
  const present = consumer.settings["partition.assignment.strategy"];
  const wanted = after.settings["partition.assignment.strategy"];
  if (usesClassic(consumer) && usesClassic(after) && !wanted.some((name) => present.includes(name))) {
    const both = { ...first, "partition.assignment.strategy": [...wanted, ...present] };
    add(
      both,
      "The old assignor stays in the list, since the coordinator refuses a member that has no assignor in common with the others.",
    );
    add({ "partition.assignment.strategy": wanted }, "The old assignor can go once every member lists the new one.");
  } else {
    add(first, "Old and new members can share the group.");
  }
  if (idComesLast) {
    add({ "group.instance.id": instanceId }, "Static ids come last, since a restart then causes no rebalance.");
  }
  return deploys;
}
