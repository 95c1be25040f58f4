// Lists and describes groups for admin tools. The field for a member's host holds the lab's name for the member.
import { Code } from "../../protocol/errors.ts";
import type { PartialReply, WireRequestBody } from "../../protocol/wire/apis.ts";
import { ClassicGroup } from "../classic/classic-group.ts";
import { metadataFor } from "../classic/member-registry.ts";
import { ConsumerGroup } from "../consumer/consumer-group.ts";
import type { Groups } from "../groups.ts";
import type { WireRequest } from "./request.ts";

const FIRST_DESCRIBE_VERSION_WITH_GROUP_NOT_FOUND = 6;

function matcher(filter: string[]): (value: string) => boolean {
  const wanted = new Set(filter.map((each) => each.trim().toLowerCase()));
  return (value) => wanted.size === 0 || wanted.has(value.toLowerCase());
}

function notFound(groups: Groups, groupId: string, type: string) {
  const errorMessage = `Group ${groupId} ${groups.all().has(groupId) ? `is not a ${type} group` : "not found"}.`;
  return { groupId, errorCode: Code.GROUP_ID_NOT_FOUND, errorMessage };
}

export function listGroups(groups: Groups, request: WireRequestBody<"ListGroups">): PartialReply<"ListGroups"> {
  const [hasState, hasType] = [matcher(request.statesFilter), matcher(request.typesFilter)];
  const listed = Array.from(groups.all(), ([groupId, group]) => {
    if (group instanceof ConsumerGroup) {
      return { groupId, groupType: "consumer", groupState: group.epochs.state, protocolType: "consumer" };
    }
    const { state, protocolType } = group.generations;
    return { groupId, groupType: "classic", groupState: state, protocolType: protocolType ?? "" };
  });
  return { groups: listed.filter(({ groupState, groupType }) => hasState(groupState) && hasType(groupType)) };
}

export function describeGroups(groups: Groups, request: WireRequest<"DescribeGroups">): PartialReply<"DescribeGroups"> {
  return {
    groups: Array.from(new Set(request.body.groups), (groupId) => {
      const group = groups.all().get(groupId);
      if (!(group instanceof ClassicGroup)) {
        const recent = request.apiVersion >= FIRST_DESCRIBE_VERSION_WITH_GROUP_NOT_FOUND;
        return { groupId, groupState: "Dead", ...(recent && notFound(groups, groupId, "classic")) };
      }
      const { state, protocolType, protocolName, registry } = group.generations;
      const stable = state === "Stable";
      return {
        groupId,
        groupState: state,
        protocolType: protocolType ?? "",
        protocolData: (stable && protocolName) || "",
        members: registry.records().map((record) => ({
          memberId: record.memberId,
          groupInstanceId: record.instanceId,
          clientId: record.clientId,
          clientHost: record.member,
          memberAssignment: record.assignment,
          ...(stable && { memberMetadata: metadataFor(record, protocolName) }),
        })),
      };
    }),
  };
}

export function consumerGroupDescribe(
  groups: Groups,
  request: WireRequestBody<"ConsumerGroupDescribe">,
): PartialReply<"ConsumerGroupDescribe"> {
  return {
    groups: Array.from(new Set(request.groupIds), (groupId) => {
      const group = groups.all().get(groupId);
      if (groupId === "") return { errorCode: Code.INVALID_GROUP_ID };
      return group instanceof ConsumerGroup ? group.describe() : notFound(groups, groupId, "consumer");
    }),
  };
}
