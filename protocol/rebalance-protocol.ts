// Whether a member of a classic group rebalances eagerly or cooperatively. An eager member gives up all of its
// partitions before it joins again. A cooperative member gives up only those that move.

import type { AssignorName } from "./settings.ts";

const IS_EAGER: Record<AssignorName, boolean> = {
  range: true,
  roundrobin: true,
  sticky: true,
  "cooperative-sticky": false,
};

/** Also answers for the name that a user's own client sends in JoinGroup, which may be any string. */
export function isEagerAssignor(name: string): boolean {
  if (Object.hasOwn(IS_EAGER, name)) return IS_EAGER[name as AssignorName];
  // For other assignors the name is the only evidence. Kafka Streams calls its cooperative assignor `stream`.
  const className = name.replace(/^([a-z_]\w*\.)+(?=[A-Z])/, "");
  return !/cooperative|^stream$/i.test(className) || /(no[nt]?|un)[-_]?cooperative/i.test(className);
}

/** Takes a `partition.assignment.strategy`. A member is cooperative only if every assignor that it lists is. */
export function isEagerStrategy(assignors: readonly string[]): boolean {
  return assignors.some(isEagerAssignor);
}
