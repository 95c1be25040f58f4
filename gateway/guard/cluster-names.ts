import { RETIRED_TRANSACTION_TIMEOUT_MS } from "../../model/control.ts";
import { Code } from "../../protocol/errors.ts";
import { type KafkaClient, retryOn, TryAgain } from "../client/kafka-client.ts";

const BROKER_RESOURCE = 4;
const TRANSACTION_KEY = 1;
const AUTO_CREATE = "auto.create.topics.enable";

/**
 * Asks the cluster whether a name is in use. A name that the cluster will not tell about counts as in use. Each call
 * rejects with a `LabFailure` if the cluster is not available.
 */
export class ClusterNames {
  constructor(private readonly client: KafkaClient) {}

  async hasTopic(name: string): Promise<boolean> {
    const { topics } = await this.client.retrying(() => this.client.metadata([name]));
    const errorCode = topics[0]?.errorCode;
    return errorCode !== Code.UNKNOWN_TOPIC_OR_PARTITION && errorCode !== Code.INVALID_TOPIC_EXCEPTION;
  }

  async topics(): Promise<{ name: string | null; topicId: string }[]> {
    return (await this.client.retrying(() => this.client.metadata(null))).topics;
  }

  /** DescribeGroups knows only classic groups, and ListGroups does not say whether the broker is still the coordinator. */
  hasGroup(id: string): Promise<boolean> {
    const { client } = this;
    return client.retrying(async () => {
      const coordinator = await client.coordinatorOf(id);
      const listed = await client.sendTo(coordinator, "ListGroups", {});
      const described = await client.sendTo(coordinator, "DescribeGroups", { groups: [id] }, { maxVersion: 5 });
      const errors = [listed.errorCode, ...described.groups.map(({ errorCode }) => errorCode)];
      retryOn(...errors);
      return errors.some((code) => code !== Code.NONE) || listed.groups.some(({ groupId }) => groupId === id);
    });
  }

  hasTransactionalId(id: string): Promise<boolean> {
    const { client } = this;
    return client.retrying(async () => {
      const connection = await client.anyConnection();
      if (connection.versionOf("DescribeTransactions") === null) return true;
      const request = { key: id, keyType: TRANSACTION_KEY };
      const found = await client.sendTo(connection.address, "FindCoordinator", request, { maxVersion: 3 });
      retryOn(found.errorCode);
      if (found.errorCode !== Code.NONE) return true;
      const reply = await client.sendTo(found, "DescribeTransactions", { transactionalIds: [id] });
      const [state] = reply.transactionStates;
      if (!state) return true;
      retryOn(state.errorCode);
      if (state.errorCode === Code.TRANSACTIONAL_ID_NOT_FOUND) return false;
      return state.errorCode !== Code.NONE || state.transactionTimeoutMs !== RETIRED_TRANSACTION_TIMEOUT_MS;
    });
  }

  /** Whether a Metadata request creates the topics that it names. */
  createsTopics(): Promise<boolean> {
    const { client } = this;
    return client.retrying(async () => {
      const [broker] = (await client.metadata([])).brokers;
      if (!broker) throw new TryAgain("it lists no brokers");
      const resource = { resourceType: BROKER_RESOURCE, resourceName: `${broker.nodeId}` };
      const resources = [{ ...resource, configurationKeys: [AUTO_CREATE] }];
      const { results } = await client.sendTo(broker, "DescribeConfigs", { resources });
      return results[0]?.configs[0]?.value === "true";
    });
  }
}
