import { type Kafka, linesAbout } from "./broker.ts";
import { type ConsumerSpec, JavaConsumer } from "./consumer.ts";

type MemberSpec = Partial<Omit<ConsumerSpec, "name" | "groupId" | "topics">>;

/** A group of Java consumers of one topic on real Kafka, as both sides log it. */
export class TrialGroup {
  readonly members: JavaConsumer[] = [];
  readonly #kafka: Kafka;
  readonly #id: string;
  readonly #topic: { name: string; partitions: number };

  constructor(kafka: Kafka, id: string, topic: { name: string; partitions: number }) {
    this.#kafka = kafka;
    this.#id = id;
    this.#topic = topic;
  }

  async boot(name: string, spec: MemberSpec): Promise<JavaConsumer> {
    const { bootstrap } = this.#kafka;
    const member = await JavaConsumer.boot({ name, bootstrap, groupId: this.#id, topics: [this.#topic.name], ...spec });
    this.members.push(member);
    return member;
  }

  /** Members a, b and c, settled. Member c joins last, so it has revoked nothing and does not lead. */
  async form(spec: (name: string) => MemberSpec): Promise<[JavaConsumer, JavaConsumer, JavaConsumer]> {
    const [a, b, c] = [
      await this.boot("a", spec("a")),
      await this.boot("b", spec("b")),
      await this.boot("c", spec("c")),
    ];
    a.start();
    b.start();
    await this.settled(a, b);
    c.start();
    await this.settled(a, b, c);
    // Positions come through the coordinator. Until it has them, a fault on c would hit its OffsetFetch.
    const { name } = this.#topic;
    await c.until("its positions", () =>
      c
        .owned(name)
        .every((partition) => c.log.some((line) => line.includes(`offset for partition ${name}-${partition} `))),
    );
    return [a, b, c];
  }

  /** Waits until these members share all partitions evenly, each by its own callbacks. */
  async settled(...members: JavaConsumer[]): Promise<void> {
    const { name, partitions } = this.#topic;
    await this.#kafka.jvm.until(`group ${this.#id} to settle`, () => {
      const shares = members.map((member) => member.owned(name));
      return (
        shares.every((share) => share.length === partitions / members.length) &&
        new Set(shares.flat()).size === partitions
      );
    });
  }

  brokerLog(): string[] {
    return linesAbout(this.#kafka, this.#id);
  }

  brokerSays(phrase: string): Promise<string> {
    const find = (): string | undefined => this.brokerLog().find((line) => line.includes(phrase));
    return this.#kafka.jvm.until(`"${phrase}" about group ${this.#id}`, find);
  }

  /** How often the classic join barrier has closed. */
  rebalances(): number {
    return this.brokerLog().filter((line) => line.includes("Stabilized group")).length;
  }

  async kill(): Promise<void> {
    await Promise.all(this.members.map((member) => member.kill()));
  }
}
