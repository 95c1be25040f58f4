import { ADMIN_APIS } from "./admin-apis.ts";
import { BROKER_APIS } from "./broker-apis.ts";
import type { DeepPartial, ValuesOf } from "./fields.ts";
import { GROUP_APIS } from "./group-apis.ts";
import { REFUSED_APIS } from "./refused-apis.ts";

/** Every API, and every version of it, that the Kafka listener answers. */
export const WIRE_APIS = { ...BROKER_APIS, ...GROUP_APIS, ...ADMIN_APIS, ...REFUSED_APIS };

export type WireApi = keyof typeof WIRE_APIS;
export const WIRE_API_NAMES = Object.keys(WIRE_APIS) as WireApi[];

export type WireRequestBody<A extends WireApi> = ValuesOf<(typeof WIRE_APIS)[A]["request"]>;
export type WireReplyBody<A extends WireApi> = ValuesOf<(typeof WIRE_APIS)[A]["reply"]>;
export type PartialRequest<A extends WireApi> = DeepPartial<WireRequestBody<A>>;
export type PartialReply<A extends WireApi> = DeepPartial<WireReplyBody<A>>;
