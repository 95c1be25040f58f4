import { Code, type ErrorCode } from "../protocol/errors.ts";

/** A group's members under either protocol, by member id and by instance id. */
export class MemberRegistry<Member extends { record: { memberId: string } }> {
  readonly members = new Map<string, Member>();
  protected readonly byInstanceId = new Map<string, Member>();

  withInstanceId(instanceId: string | null): Member | undefined {
    return instanceId === null ? undefined : this.byInstanceId.get(instanceId);
  }

  identify(memberId: string, instanceId: string | null): Member | ErrorCode {
    const member = instanceId === null ? this.members.get(memberId) : this.byInstanceId.get(instanceId);
    if (!member) return Code.UNKNOWN_MEMBER_ID;
    return member.record.memberId === memberId ? member : Code.FENCED_INSTANCE_ID;
  }

  /** An administrator removes a static member by its instance id alone. */
  identifyLeaver(memberId: string, instanceId: string | null): Member | ErrorCode {
    if (memberId !== "") return this.identify(memberId, instanceId);
    return this.withInstanceId(instanceId) ?? Code.UNKNOWN_MEMBER_ID;
  }

  records(): Member["record"][] {
    return Array.from(this.members.values(), ({ record }) => record);
  }
}
