import { claimantsOf, cooperativeClaim, resolveClaims, stickyClaim, type TopicClaims } from "./claims.ts";
import type { ClassicGroup } from "./classic-group.ts";
import { setOwner } from "./group.ts";
import { inJavaHashOrder } from "./java-hash-order.ts";
import { balanceDiffering } from "./sticky-differing.ts";
import { balanceIdentical } from "./sticky-identical.ts";

export function assignSticky(group: ClassicGroup): void {
  balance(group, stickyClaim);
}

/**
 * Like `sticky`, but leaves a partition unassigned if its previous owner must revoke it first. The rebalance that
 * follows the revocation assigns it.
 */
export function assignCooperativeSticky(group: ClassicGroup): void {
  for (const claims of balance(group, cooperativeClaim)) withhold(claims, group.identicalSubscriptions);
}

function balance(group: ClassicGroup, claimOf: typeof stickyClaim): TopicClaims[] {
  const members = inJavaHashOrder(group.members, ({ memberId }) => memberId);
  const claims = resolveClaims(members, group.topics, claimOf);
  if (group.identicalSubscriptions) balanceIdentical(members, claims);
  else balanceDiffering(members, claims);
  return claims;
}

function withhold(claims: TopicClaims, identicalSubscriptions: boolean): void {
  const { topic, latest, disputes } = claims;
  for (let partition = 0; partition < latest.length; partition++) {
    const owner = topic.owners[partition];
    if (!owner || !latest[partition]) continue;
    const moved = owner !== latest[partition];
    // Kafka's two algorithms differ here: with differing subscriptions, any claimant may get the partition immediately.
    const mustWait = identicalSubscriptions
      ? moved || (disputes.size > 0 && disputes.get(partition)?.tied)
      : moved && !claimantsOf(claims, partition).includes(owner);
    if (mustWait) setOwner(topic, partition, null);
  }
}
