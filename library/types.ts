// The library's public types. They must not need Node's, or those of any other package.
import type { Summary } from "../analysis/summary.ts";
import type { GroupApi } from "../model/refusals.ts";
import type { Direction, LinkName } from "../model/scenario.ts";
import type { ErrorName } from "../protocol/errors.ts";
import type { Api } from "../protocol/messages.ts";
import type { BrokerSettings } from "../protocol/settings.ts";

/** As in a scenario: `250ms`, `10s`, `1h30m`. */
export type Duration = `${number}${string}`;

export interface TopicOptions {
  partitions: number;
  /** Generated records a second, over the whole topic. */
  rate?: number;
  /** Generated records that are there from the start. */
  backlog?: number;
  batchEvery?: Duration;
  recordBytes?: number;
  /** The path of a file with your own records, which the topic serves in a cycle. */
  records?: string;
}

export interface CommonOptions {
  /** An empty or new folder for the results. Without one, no files are left. */
  out?: string;
  seed?: number;
  /** What injects network faults. `auto` is Toxiproxy if it is on PATH or `toxiproxy` gives its URL. */
  network?: "auto" | "toxiproxy" | "embedded";
  toxiproxy?: string;
  /** A real cluster to use in place of the lab's coordinator: `host:port`, or several with commas between them. */
  kafka?: string;
}

export interface LabOptions extends CommonOptions {
  /** Clients can create more. */
  topics?: Record<string, TopicOptions>;
  /** Broker settings, by Kafka's names. */
  coordinator?: Partial<BrokerSettings>;
  /** The port of `bootstrap`. The default, 0, takes a free port. */
  port?: number;
}

export interface RunOptions extends CommonOptions {
  /** Plays in virtual time, and blocks the calling thread meanwhile. */
  sim?: boolean;
  variant?: string;
  /** Each is `key=value`, as `--set` takes it. */
  set?: string[];
  /** Each is `name=file`, as `--assignor` takes it. */
  assignor?: string[];
  /** Your own consumer: a program and its arguments. */
  command?: string[];
  /** Your own consumer as a container image. `command` then replaces the image's own. */
  image?: string;
  /** The command that runs `image`. The default is the first of the two that is installed. */
  engine?: "docker" | "podman";
  /** Variables for your consumer. Each is `NAME={bootstrap}` or `spring`, as `--env` takes it. */
  env?: string[];
  /** Your own producer: a shell command that runs beside the consumers. */
  feed?: string;
  /** A shell command that runs once at the end. The ids that it prints count as done. */
  verify?: string;
  /** The default is 60 s. */
  verifyTimeout?: Duration;
  /** Ends a live run early. */
  signal?: AbortSignal;
}

/** A scenario's step without its time. A client's `target` is a name that `bootstrapFor` was given. */
export type Injection =
  | ({ target: string | string[]; for?: Duration; link?: LinkName | "all"; direction?: Direction } & (
      | { do: "isolate" | "reset" }
      | { do: "latency"; delay: Duration; jitter?: Duration }
      | { do: "bandwidth"; rate: `${number}${string}B/s` }
    ))
  | ({ do: "drop"; target: string | string[]; count?: number } & ({ request: Api } | { reply: Api }))
  | { do: "refuse"; target: string | string[]; request: GroupApi; error: ErrorName; count?: number }
  | { do: "failover"; target?: "coordinator"; signal?: "stop" | "kill"; detection?: Duration; loading?: Duration }
  | { do: "pause"; target: "coordinator"; for?: Duration }
  | { do: "kill" | "stop" | "start"; target: "coordinator" }
  | { do: "restart"; target: "coordinator"; down?: Duration; signal?: "stop" | "kill" }
  | { do: "partitions" | "rate"; topic: string; to: number };

export interface StableGroup {
  /** Under KIP-848, the epoch of the latest target assignment. */
  generation: number;
  /** Partitions by member and topic. Members that share a name are merged. */
  assignment: Record<string, Record<string, number[]>>;
}

export interface Lab {
  /** `host:port` for any Kafka client. The client is named by its client id, and network faults do not affect it. */
  readonly bootstrap: string;
  /** `host:port` for one client, which gets this name. Network faults that target the name affect only this client. */
  bootstrapFor(name: string): Promise<string>;
  /** Resolves once the fault is in force. `heal` ends a network fault or a pause early; other steps cannot be undone. */
  inject(fault: Injection): Promise<{ heal(): Promise<void> }>;
  /** Resolves once the group is Stable, has that many members, and every partition has an owner. It waits 60 s by default. */
  stable(group: string, options?: { members?: number; timeoutMs?: number }): Promise<StableGroup>;
  /** The summary of everything that has happened so far. */
  summary(): Promise<Summary>;
  /** Ends every process, writes the results to `out`, and resolves to the last summary. It may be called again. */
  close(): Promise<Summary>;
}
