import type { MemberSpec } from "../../protocol/control.ts";
import { ClassicMembership } from "./classic-membership.ts";
import type { Membership, MembershipPorts } from "./membership.ts";

export function createMembership(spec: MemberSpec, ports: MembershipPorts): Membership {
  return new ClassicMembership(spec, ports);
}
