import type { Kafka } from "../kafka/broker.ts";
import { Jvm, javaCommand } from "../kafka/jvm.ts";

/** Hundreds of consumers need more memory than the other tests' JVMs get. */
export const LARGE_HEAP = { heapMiB: 1536 };

type Command = { do: "produce" | "open-log" | "close-log" | "start" | "stop" | "kill"; id: string } & Record<
  string,
  unknown
>;

/** The JVM that runs every trial's consumers and traffic: interop/kafka/driver/BusyGroups.java. */
export class Host extends Jvm {
  static async boot({ bootstrap }: Kafka): Promise<Host> {
    const command = await javaCommand("BusyGroups", {
      ...LARGE_HEAP,
      debug: ["org.apache.kafka.clients.consumer.internals.ConsumerCoordinator"],
    });
    return new Host("BusyGroups", [...command, bootstrap]);
  }

  send(command: Command): void {
    this.input.write(`${JSON.stringify(command)}\n`);
  }

  /** Resolves once the topic gets traffic, the member has exited, or the log is closed. */
  async finish(command: Command): Promise<void> {
    const from = this.output.length;
    this.send(command);
    await this.until(`${command.do} ${command.id}`, () => this.output.includes(`done ${command.id}`, from));
  }
}
