import type { RequestRefused } from "../../model/events.ts";
import { Code, type ErrorCode, errorName } from "../../protocol/errors.ts";
import { MAX_NAME_CHARS } from "../../protocol/partitions.ts";
import type { KafkaApi } from "../../protocol/wire/apis.ts";
import { type DecodedRequest, UnsupportedRequest } from "../../protocol/wire/frames.ts";
import type { BadFrame } from "../../protocol/wire/limits.ts";
import type { LabRefusal } from "./lab-refusals.ts";
import type { WirePorts } from "./request.ts";

/** With these errors a coordinator steers a rebalance. They are logged as `exchange` events. */
const ROUTINE_ERRORS = new Set<ErrorCode>([
  Code.NONE,
  Code.MEMBER_ID_REQUIRED,
  Code.REBALANCE_IN_PROGRESS,
  Code.UNKNOWN_MEMBER_ID,
  Code.ILLEGAL_GENERATION,
  Code.FENCED_MEMBER_EPOCH,
  Code.STALE_MEMBER_EPOCH,
  Code.NOT_COORDINATOR,
  Code.COORDINATOR_NOT_AVAILABLE,
]);
/** The fields in which requests and replies name what an error is about. */
const SUBJECT_FIELDS = ["name", "topic", "resourceName", "groupId", "key", "transactionalId"];
/** Beyond this many different refusals, further ones are told apart only by their API and error. */
const MAX_DISTINCT_REFUSALS = 1_000;
const OTHER_MEMBERS = "other clients";

type Refusal = Omit<RequestRefused, "type" | "count">;
type IsRoutine = (code: ErrorCode) => boolean;
type FoundError = Pick<Refusal, "error" | "subject" | "byLab" | "message">;

/** A request, a reply, or a struct inside one. */
type Struct = Partial<LabRefusal> & Record<string, unknown>;

function subjectOf(struct: Struct): string | null {
  const field = SUBJECT_FIELDS.find((name) => struct[name]);
  return field ? String(struct[field]) : null;
}

/** Adds the errors of the last struct in `path`, and of all structs inside it, to `found`. */
function collectErrors(path: Struct[], isRoutine: IsRoutine, found: FoundError[]): void {
  const struct = path.at(-1) as Struct;
  const foundBefore = found.length;
  for (const value of Object.values(struct)) {
    if (!Array.isArray(value) || typeof value[0] !== "object") continue;
    for (const inner of value) collectErrors([...path, inner], isRoutine, found);
  }
  const { errorCode = Code.NONE, errorMessage, byLab = false } = struct;
  // FindCoordinator's reply holds its error twice, for the old and the new layout. The inner one names the subject.
  if (ROUTINE_ERRORS.has(errorCode) || isRoutine(errorCode) || found.length > foundBefore) return;
  const subject = path.map(subjectOf).findLast((name) => name !== null) ?? null;
  found.push({ error: errorName(errorCode), subject, byLab, message: errorMessage ?? null });
}

/**
 * Reports refused requests as events. A refusal that repeats is reported at its 1st, 2nd, 4th, 8th time and so on, so
 * that a retry loop adds few events.
 */
export class RefusalLog {
  readonly #counts = new Map<string, { refusal: Refusal; total: number; reported: number }>();

  /** `isRoutine` names further errors that are not reported. */
  constructor(
    private readonly report: WirePorts["report"],
    private readonly isRoutine: IsRoutine = () => false,
  ) {}

  /** Returns whether the reply holds a refusal. */
  replied({ member, api, apiVersion, body }: DecodedRequest<KafkaApi> & { member: string }, reply: object): boolean {
    // An error here only makes the client ask again in an older version.
    if (api === "ApiVersions") return false;
    const found: FoundError[] = [];
    collectErrors([body as Struct, reply as Struct], this.isRoutine, found);
    // A request counts once, however many of a topic's partitions have the error.
    for (const error of new Map(found.map((each) => [`${each.error} ${each.subject}`, each])).values()) {
      this.add({ member, api, apiVersion, ...error });
    }
    return found.length > 0;
  }

  /** The listener closes a connection because of `error`. `member` is null if the listener is open to any client. */
  disconnected(member: string | null, error: BadFrame): void {
    const common = { subject: null, byLab: true };
    if (error instanceof UnsupportedRequest) {
      const { api, apiVersion, clientId } = error;
      const message = `${error.message} If the client is set to a fixed broker version, remove that setting or raise it.`;
      this.add({ ...common, member: member ?? clientId, api, apiVersion, error: "UNSUPPORTED_VERSION", message });
    } else {
      const message = `rebalance-lab closed a connection: ${error.message}`;
      const request = { member: member ?? OTHER_MEMBERS, api: "unknown", apiVersion: null };
      this.add({ ...common, ...request, error: "INVALID_REQUEST", message });
    }
  }

  /** Reports the repeats that have only been counted so far. */
  flush(): void {
    for (const key of this.#counts.keys()) this.#reportCount(key);
  }

  add(given: Refusal): void {
    const shorten = (text: string): string => text.slice(0, MAX_NAME_CHARS);
    let refusal = { ...given, member: shorten(given.member), subject: given.subject && shorten(given.subject) };
    let key = JSON.stringify({ ...refusal, message: null });
    if (this.#counts.size >= MAX_DISTINCT_REFUSALS && !this.#counts.has(key)) {
      // The number in the name of an unknown API is the client's choice, so it would not bound the map.
      const api = refusal.api.startsWith("API ") ? "unknown" : refusal.api;
      refusal = { ...refusal, member: OTHER_MEMBERS, api, apiVersion: null, subject: null };
      key = JSON.stringify({ ...refusal, message: null });
    }
    const counts = this.#counts.get(key) ?? { refusal, total: 0, reported: 0 };
    this.#counts.set(key, counts);
    if (Number.isInteger(Math.log2(++counts.total))) this.#reportCount(key);
  }

  #reportCount(key: string): void {
    const counts = this.#counts.get(key);
    if (!counts || counts.total === counts.reported) return;
    this.report({ type: "request-refused", ...counts.refusal, count: counts.total - counts.reported });
    counts.reported = counts.total;
  }
}
