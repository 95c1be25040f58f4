import type { AppSpec } from "../../model/scenario.ts";
import { type ErrorCode, type ErrorName, errorName } from "../../protocol/errors.ts";
import type { KafkaProperties } from "./broker.ts";
import { Jvm, type JvmOptions, javaCommand, loggedAtMs } from "./jvm.ts";

export interface ConsumerSpec {
  name: string;
  bootstrap: string;
  groupId: string;
  topics: string[];
  /** Assignors may go by their short names. */
  config?: KafkaProperties;
  app?: Partial<AppSpec>;
  acksFile?: string;
  /** Reads this topic in another group while it boots, so that a cold JVM does not slow its real join. */
  rehearsalTopic?: string;
}

/** `atMs` is on the clock of `Date.now()`. */
type DriverEvent = { atMs: number; member: string } & (
  | { type: "booted" | "closed" }
  /** Printed as the callback begins. Under KIP-848 the generation is the member epoch. */
  | {
      type: "revoked" | "lost" | "assigned";
      generation: number;
      memberId: string;
      partitions: Record<string, number[]>;
    }
  /** `error` is the exception's class. A fatal error is printed once the consumer has closed. */
  | { type: "commit-error" | "fatal"; error: string; message: string | null }
);

interface ErrorReply {
  atMs: number;
  /** As Kafka logs it: `HEARTBEAT`, `OFFSET_COMMIT`. */
  api: string;
  error: ErrorName;
}

const GROUP_REPLY =
  /Received (JOIN_GROUP|SYNC_GROUP|LEAVE_GROUP|HEARTBEAT|CONSUMER_GROUP_HEARTBEAT|OFFSET_COMMIT|OFFSET_FETCH) response .*?errorCode=(-?[1-9]\d*)/;

/** The command that runs the driver. It needs only the environment that the lab gives any program. */
export function driverCommand(options: JvmOptions = {}): Promise<[string, ...string[]]> {
  return javaCommand("Driver", options);
}

/** One real KafkaConsumer in a process of its own. */
export class JavaConsumer extends Jvm {
  /** Resolves once the JVM is up. The consumer joins at `start()`. */
  static async boot(spec: ConsumerSpec): Promise<JavaConsumer> {
    const command = await driverCommand({ debug: ["org.apache.kafka.clients.NetworkClient"] });
    const consumer = new JavaConsumer(spec.name, command, {
      MEMBER_NAME: spec.name,
      KAFKA_BOOTSTRAP_SERVERS: spec.bootstrap,
      KAFKA_GROUP_ID: spec.groupId,
      KAFKA_TOPICS: spec.topics.join(","),
      KAFKA_CONSUMER_CONFIG: JSON.stringify(spec.config ?? {}),
      DRIVER_APP: JSON.stringify(spec.app ?? {}),
      DRIVER_STANDBY: "1",
      ...(spec.rehearsalTopic && { DRIVER_REHEARSE: spec.rehearsalTopic }),
      ...(spec.acksFile && { REBALANCE_LAB_ACKS: spec.acksFile }),
    });
    try {
      await consumer.until("its boot", () => consumer.events().some(({ type }) => type === "booted"));
    } catch (error) {
      await consumer.kill();
      throw error;
    }
    return consumer;
  }

  /** After a rehearsal, `bootstrap` replaces the address that it booted with. */
  start(bootstrap?: string): void {
    this.input.write(bootstrap ? `start ${bootstrap}\n` : "start\n");
  }

  /** Blocks the application thread, from the end of its current `poll()` or commit until `forMs` from now. 0 ends a stall. */
  stall(forMs: number): void {
    this.input.write(`stall ${Math.round(forMs)}\n`);
  }

  /** Finishes the batch and closes the consumer. Resolves to the exit code. */
  close(): Promise<number | null> {
    this.signal("SIGTERM");
    return this.exited;
  }

  events(): DriverEvent[] {
    return this.output.map((line) => JSON.parse(line) as DriverEvent);
  }

  /** The partitions of `topic` that the callbacks have left it with. */
  owned(topic: string): number[] {
    let owned: number[] = [];
    for (const event of this.events()) {
      if (!("partitions" in event)) continue;
      const named = event.partitions[topic] ?? [];
      owned = owned.filter((partition) => !named.includes(partition));
      if (event.type === "assigned") owned.push(...named);
    }
    return owned.sort((a, b) => a - b);
  }

  /** The first error code in each of the coordinator's replies that this client has read. */
  errorReplies(): ErrorReply[] {
    return this.log.flatMap((line) => {
      const [, api, code] = GROUP_REPLY.exec(line) ?? [];
      return api ? { atMs: loggedAtMs(line), api, error: errorName(Number(code) as ErrorCode) } : [];
    });
  }
}
