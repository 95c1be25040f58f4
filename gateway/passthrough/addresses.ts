// Replaces the brokers' addresses in a reply, so that a client reaches every broker through the gateway.
import type { Address } from "../../ipc/child.ts";
import type { LinkName } from "../../model/scenario.ts";
import type { KafkaApi, WireReplyBody } from "../../protocol/wire/apis.ts";
import { Reader, Writer } from "../../protocol/wire/bytes.ts";
import { compile, TAGGED_FIELDS } from "../../protocol/wire/codec.ts";
import { nodeEndpoints } from "../../protocol/wire/guarded-apis.ts";
import type { Exchange } from "./exchange.ts";

/**
 * Most clients keep one address for each node id, and dial only the nodes that Metadata lists. So on the coordinator
 * link each broker is listed a second time, with this much added to its id.
 */
const COORDINATOR_ID_OFFSET = 1_000_000;
const GROUP_KEY = 0;
const NODE_ENDPOINTS_TAG = 0;
const endpointsCodec = compile(nodeEndpoints, 0, true);

export interface Node extends Address {
  nodeId: number;
}

/** The routes of one client. */
export interface Router {
  /** Whether the client has a coordinator link apart from its data link. */
  readonly hasTwoLinks: boolean;
  /** Resolves to the address at which the client reaches this broker over this link. */
  addressOf(broker: Node, link: LinkName): Promise<Address>;
}

async function routed<Broker extends Node>(broker: Broker, router: Router, link: LinkName): Promise<Broker> {
  // A reply with an error has no node.
  if (broker.nodeId < 0 || broker.host === "") return broker;
  const isSecondNode = link === "coordinator" && router.hasTwoLinks;
  const { host, port } = await router.addressOf(broker, isSecondNode ? "coordinator" : "data");
  const nodeId = isSecondNode ? (broker.nodeId + COORDINATOR_ID_OFFSET) % 2 ** 31 : broker.nodeId;
  return { ...broker, nodeId, host, port };
}

function allRouted<Broker extends Node>(brokers: Broker[], router: Router, link: LinkName): Promise<Broker[]> {
  return Promise.all(brokers.map((broker) => routed(broker, router, link)));
}

/** `tagged` is a reply's last tagged fields, with their count. Returns null if they name no broker. */
async function withRoutedEndpoints(tagged: Buffer, router: Router): Promise<Buffer | null> {
  const reader = new Reader(tagged);
  const count = reader.varint();
  // Tags come in ascending order.
  if (count === 0 || reader.varint() !== NODE_ENDPOINTS_TAG) return null;
  const endpoints = (endpointsCodec.read(new Reader(reader.raw(reader.varint()))) ?? []) as Node[];
  const field = new Writer();
  endpointsCodec.write(field, await allRouted(endpoints, router, "data"));
  const writer = new Writer();
  for (const value of [count, NODE_ENDPOINTS_TAG, field.length]) writer.varint(value);
  writer.raw(field.finish());
  writer.raw(reader.raw(reader.remaining));
  return writer.finish();
}

/** Returns the reply with new addresses, or null if it holds none. */
export async function withRoutedAddresses(exchange: Exchange, router: Router): Promise<WireReplyBody<KafkaApi> | null> {
  switch (exchange.api) {
    case "Metadata": {
      const { brokers } = exchange.reply;
      const links: LinkName[] = router.hasTwoLinks ? ["data", "coordinator"] : ["data"];
      const lists = await Promise.all(links.map((link) => allRouted(brokers, router, link)));
      return { ...exchange.reply, brokers: lists.flat() };
    }
    case "FindCoordinator": {
      // Transactions are part of producing, so their coordinator is reached over the data link.
      const link = exchange.body.keyType === GROUP_KEY ? "coordinator" : "data";
      const coordinators = await allRouted(exchange.reply.coordinators, router, link);
      return { ...(await routed(exchange.reply, router, link)), coordinators };
    }
    case "DescribeCluster": {
      const nodes = exchange.reply.brokers.map((broker) => ({ ...broker, nodeId: broker.brokerId }));
      return { ...exchange.reply, brokers: await allRouted(nodes, router, "data") };
    }
    case "ShareFetch":
    case "ShareAcknowledge": {
      const { reply } = exchange;
      if (reply.nodeEndpoints.length === 0) return null;
      return { ...reply, nodeEndpoints: await allRouted(reply.nodeEndpoints, router, "data") };
    }
    case "Produce":
    case "Fetch": {
      const reply: typeof exchange.reply & { [TAGGED_FIELDS]?: Buffer } = exchange.reply;
      const tagged = reply[TAGGED_FIELDS] && (await withRoutedEndpoints(reply[TAGGED_FIELDS], router));
      return tagged ? Object.assign({ ...reply }, { [TAGGED_FIELDS]: tagged }) : null;
    }
    default:
      return null;
  }
}
