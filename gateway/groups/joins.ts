// Finds out whether the broker accepted a JoinGroup, and under which member id, while its reply is still held back.
import type { GroupMemberInfo } from "../../model/events.ts";
import { Code } from "../../protocol/errors.ts";
import type { ExchangeOf } from "./exchange.ts";
import type { GroupView } from "./group-view.ts";

export type Join = ExchangeOf<"JoinGroup">;

/** Null if the join was refused, or if nothing shows its member id yet. `open` lists all joins without a known outcome. */
export function acceptedIdOf(join: Join, view: GroupView, open: Iterable<Join>): string | null {
  const { body, reply, clientId } = join;
  if (reply) return reply.errorCode === Code.NONE ? reply.memberId : null;
  if (body.memberId !== "") return view.later?.members.has(body.memberId) ? body.memberId : null;
  const isLike = (instanceId: string | null, client: string): boolean =>
    instanceId === body.groupInstanceId && (instanceId !== null || client === clientId);
  const newcomers = [...(view.later?.members.values() ?? [])].filter(
    (member) => !view.members.has(member.memberId) && isLike(member.instanceId, member.clientId),
  );
  // Several processes may use one client id. Their replies will tell them apart.
  const rivals = [...open].filter((other) => other !== join && isLike(other.body.groupInstanceId, other.clientId));
  return newcomers.length === 1 && rivals.length === 0 ? (newcomers[0]?.memberId ?? null) : null;
}

export function infoOf({ member, body }: Join, memberId: string): GroupMemberInfo {
  const { groupInstanceId: instanceId, sessionTimeoutMs } = body;
  // Version 0 has no rebalance timeout, and Kafka uses the session timeout for it.
  const rebalanceTimeoutMs = body.rebalanceTimeoutMs < 0 ? sessionTimeoutMs : body.rebalanceTimeoutMs;
  return { member, memberId, instanceId, protocol: "classic", sessionTimeoutMs, rebalanceTimeoutMs };
}
