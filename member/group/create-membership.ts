import type { MemberSpec } from "../../model/control.ts";
import { ClassicMembership } from "./classic-membership.ts";
import { ConsumerMembership } from "./consumer-membership.ts";
import type { Membership, MembershipPorts } from "./membership.ts";

export function createMembership(spec: MemberSpec, ports: MembershipPorts): Membership {
  if (spec.settings["group.protocol"] === "consumer") return new ConsumerMembership(spec, ports);
  return new ClassicMembership(spec, ports);
}
