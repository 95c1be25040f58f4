import { ADMIN_APIS } from "./admin-apis.ts";
import { BROKER_APIS } from "./broker-apis.ts";
import type { DeepPartial, ValuesOf } from "./fields.ts";
import { GROUP_APIS } from "./group-apis.ts";
import { GUARDED_APIS } from "./guarded-apis.ts";
import { REFUSED_APIS } from "./refused-apis.ts";
import { STREAMS_APIS } from "./streams-apis.ts";
import { TRANSACTION_APIS } from "./transaction-apis.ts";

/** Every API, and every version of it, that the Kafka listener answers. */
export const WIRE_APIS = { ...BROKER_APIS, ...GROUP_APIS, ...ADMIN_APIS, ...REFUSED_APIS };

export type WireApi = keyof typeof WIRE_APIS;

/** Every API that the lab can encode and decode. The gateway reads more of them than the listener answers. */
export const KAFKA_APIS = { ...WIRE_APIS, ...TRANSACTION_APIS, ...GUARDED_APIS, ...STREAMS_APIS };

export type KafkaApi = keyof typeof KAFKA_APIS;

export type WireRequestBody<A extends KafkaApi> = ValuesOf<(typeof KAFKA_APIS)[A]["request"]>;
export type WireReplyBody<A extends KafkaApi> = ValuesOf<(typeof KAFKA_APIS)[A]["reply"]>;
export type PartialRequest<A extends KafkaApi> = DeepPartial<WireRequestBody<A>>;
export type PartialReply<A extends KafkaApi> = DeepPartial<WireReplyBody<A>>;
