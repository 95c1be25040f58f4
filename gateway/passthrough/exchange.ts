import type { KafkaApi, WireReplyBody } from "../../protocol/wire/apis.ts";
import type { MemberRequest } from "../context.ts";

/** A request whose `api` tells the type of its body. */
export type AnyRequest = { [A in KafkaApi]: MemberRequest<A> }[KafkaApi];

/** A request with the broker's reply. */
export type Exchange = { [A in KafkaApi]: MemberRequest<A> & { reply: WireReplyBody<A> } }[KafkaApi];
