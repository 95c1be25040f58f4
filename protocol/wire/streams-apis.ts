// The description of a group under `group.protocol=streams` (KIP-1071). The lab needs it to empty such a group.
import {
  type ApiTable,
  array,
  authorizedOperations,
  bool,
  errorCode,
  int16,
  int32,
  int64,
  string,
  struct,
  structs,
  throttleTimeMs,
  uint16,
} from "./fields.ts";

const keyValues = structs({ key: string, value: string });
const internalTopics = structs({ name: string, partitions: int32, replicationFactor: int16, topicConfigs: keyValues });
const taskIds = structs({ subtopologyId: string, partitions: array(int32) });
const taskOffsets = structs({ subtopologyId: string, partition: int32, offset: int64 });
const assignment = struct({ activeTasks: taskIds, standbyTasks: taskIds, warmupTasks: taskIds });

export const STREAMS_APIS = {
  StreamsGroupDescribe: {
    key: 89,
    versions: [0, 0],
    flexibleFrom: 0,
    request: { groupIds: array(string), includeAuthorizedOperations: bool },
    reply: {
      throttleTimeMs,
      groups: structs({
        errorCode,
        errorMessage: string.optional(),
        groupId: string,
        groupState: string,
        groupEpoch: int32,
        assignmentEpoch: int32,
        topology: struct({
          epoch: int32,
          subtopologies: structs({
            subtopologyId: string,
            sourceTopics: array(string),
            repartitionSinkTopics: array(string),
            stateChangelogTopics: internalTopics,
            repartitionSourceTopics: internalTopics,
          }).optional(),
        }).optional(),
        members: structs({
          memberId: string,
          memberEpoch: int32,
          instanceId: string.optional(),
          rackId: string.optional(),
          clientId: string,
          clientHost: string,
          topologyEpoch: int32,
          processId: string,
          userEndpoint: struct({ host: string, port: uint16 }).optional(),
          clientTags: keyValues,
          taskOffsets,
          taskEndOffsets: taskOffsets,
          assignment,
          targetAssignment: assignment,
          isClassic: bool,
        }),
        authorizedOperations,
      }),
    },
  },
} satisfies Record<string, ApiTable>;
