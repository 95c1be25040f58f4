import type { CoordinatorSpec } from "../../model/control.ts";
import type { WirePorts } from "./request.ts";

/** Reports each member's first Produce request for each topic. */
export class FirstProduces {
  readonly #reported = new Set<string>();

  constructor(
    private readonly spec: Pick<CoordinatorSpec, "doneTopics">,
    private readonly report: WirePorts["report"],
  ) {}

  /** A standing lab has no `doneTopics` and reports nothing, because its clients may be without number. */
  note(member: string, topic: string): void {
    if (!this.spec.doneTopics || this.#reported.has(`${topic} ${member}`)) return;
    this.#reported.add(`${topic} ${member}`);
    this.report({ type: "produce-started", member, topic });
  }
}
