import type { CoordinatorReport } from "../model/control.ts";
import { type Drop, type RequestFault, sameMessage } from "../model/scenario.ts";
import { Code, type ErrorCode } from "../protocol/errors.ts";

type Pending = RequestFault & { member: string };

/** The `drop` and `refuse` steps that still wait for messages. Of several that match a message, the earliest takes it. */
export class RequestFaults {
  readonly #pending = new Set<Pending>();

  constructor(private readonly report: (report: CoordinatorReport) => void) {}

  add(fault: Pending): void {
    this.#pending.add({ ...fault });
  }

  /** Whether a `drop` discards this message. The listener then closes the connection. */
  drops(member: string, api: string, lose: Drop["lose"]): boolean {
    if (this.#pending.size === 0) return false;
    const drop = this.#take({ member, api, lose });
    if (drop) this.report({ type: "message-dropped", member, api: drop.api, lose });
    return drop !== null;
  }

  /** The error with which a `refuse` answers this request, or null if the request goes to its handler. */
  refusal(member: string, api: string): ErrorCode | null {
    if (this.#pending.size === 0) return null;
    const fault = this.#take({ member, api });
    if (fault?.do !== "refuse") return null;
    this.report({ type: "error-injected", member, api: fault.api, error: fault.error });
    return Code[fault.error];
  }

  #take(message: Parameters<typeof sameMessage>[1]): Pending | null {
    for (const fault of this.#pending) {
      if (!sameMessage(fault, message)) continue;
      if (--fault.count === 0) this.#pending.delete(fault);
      return fault;
    }
    return null;
  }
}
