// What the lab refuses although Kafka would serve it. Each message says what the user can do.
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { PartialReply } from "../../protocol/wire/apis.ts";
import { MAX_DECOMPRESSED_BYTES } from "../../protocol/wire/limits.ts";
import type { REFUSED_APIS } from "../../protocol/wire/refused-apis.ts";
import type { WireRequest } from "./request.ts";

/** Spread this into a reply. The encoder ignores `byLab`, which is for the event log. */
export interface LabRefusal {
  errorCode: ErrorCode;
  errorMessage: string;
  byLab: true;
}

export function labRefusal(errorCode: ErrorCode, errorMessage: string): LabRefusal {
  return { errorCode, errorMessage, byLab: true };
}

export const NO_TRANSACTIONS = labRefusal(
  Code.INVALID_REQUEST,
  "rebalance-lab's own coordinator has no transactions. Add --kafka to play on a real cluster, or run the program without a transactional.id.",
);
export const NO_SHARE_GROUPS = labRefusal(
  Code.UNSUPPORTED_VERSION,
  "rebalance-lab has no share groups. Use a consumer group.",
);
export const UNREADABLE_BATCH = labRefusal(
  Code.INVALID_RECORD,
  `rebalance-lab cannot read this batch: it is damaged, or expands to more than ${MAX_DECOMPRESSED_BYTES / 2 ** 20} MiB. Send smaller batches.`,
);
const NO_STREAMS_GROUPS = labRefusal(
  Code.UNSUPPORTED_VERSION,
  "rebalance-lab's own coordinator has no streams groups. Add --kafka to play on a real cluster, or set group.protocol=classic.",
);
export const NO_SASL = labRefusal(
  Code.ILLEGAL_SASL_STATE,
  "rebalance-lab has no SASL. Set security.protocol=PLAINTEXT.",
);
const NO_ACLS = labRefusal(Code.SECURITY_DISABLED, "rebalance-lab has no ACLs. Leave out the step that manages them.");
const NO_CONFIG_CHANGES = labRefusal(
  Code.POLICY_VIOLATION,
  "rebalance-lab cannot change configs. Give a topic its configs when it is created, or leave this step out.",
);
const NO_RECORD_DELETION = labRefusal(
  Code.POLICY_VIOLATION,
  "rebalance-lab deletes no records. Kafka Streams carries on without this; in other programs, leave this step out.",
);

export function generatedTopicRefusal(topic: string): LabRefusal {
  return labRefusal(
    Code.INVALID_TOPIC_EXCEPTION,
    `rebalance-lab generates the records of ${topic}. Produce to a topic without a rate or a backlog.`,
  );
}

type RefusedApi = keyof typeof REFUSED_APIS;

/** Answers a request of one of the APIs that are advertised only to be refused. */
export function refuse(request: { [A in RefusedApi]: WireRequest<A> }[RefusedApi]): PartialReply<RefusedApi> {
  switch (request.api) {
    case "SaslHandshake":
      return NO_SASL;
    case "ShareGroupHeartbeat":
      return NO_SHARE_GROUPS;
    case "StreamsGroupHeartbeat":
      return NO_STREAMS_GROUPS;
    case "DescribeAcls":
      return NO_ACLS;
    case "CreateAcls":
      return { results: request.body.creations.map(() => NO_ACLS) };
    case "AlterConfigs":
    case "IncrementalAlterConfigs":
      return { responses: request.body.resources.map((resource) => ({ ...resource, ...NO_CONFIG_CHANGES })) };
    case "DeleteRecords":
      return {
        topics: request.body.topics.map(({ name, partitions }) => ({
          name,
          partitions: partitions.map(({ partitionIndex }) => ({
            partitionIndex,
            lowWatermark: -1,
            ...NO_RECORD_DELETION,
          })),
        })),
      };
  }
}
