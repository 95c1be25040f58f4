import { generatedTopicRefusal } from "../../coordinator/wire/lab-refusals.ts";
import { Code } from "../../protocol/errors.ts";
import { isKafkaName } from "../../protocol/partitions.ts";
import type { KafkaApi, WireReplyBody } from "../../protocol/wire/apis.ts";
import type { DecodedRequest } from "../../protocol/wire/frames.ts";
import type { KnownTopics } from "../passthrough/known-topics.ts";
import type { ClusterNames } from "./cluster-names.ts";
import type { NameKind, Ownership } from "./ownership.ts";
import { type Checks, type Refusal, RULES, type Verdict } from "./rules.ts";

/** The errors that an ACL would cause. Every client knows them, and does not retry. */
const KINDS = {
  topic: { errorCode: Code.TOPIC_AUTHORIZATION_FAILED, word: "topic" },
  group: { errorCode: Code.GROUP_AUTHORIZATION_FAILED, word: "group" },
  "transactional-id": { errorCode: Code.TRANSACTIONAL_ID_AUTHORIZATION_FAILED, word: "transactional id" },
} as const;

/** The key of the question whether the cluster creates topics automatically. */
const AUTO_CREATION = "auto-creation";

interface GuardRefusal extends Refusal {
  subject: string | null;
}

export interface Decision {
  /** Null if the request may pass as it is. */
  verdict: Verdict<KafkaApi> | null;
  refusals: GuardRefusal[];
  /** The topics that were claimed for this request. */
  newTopics: string[];
}

/** One pass of a rule over a request. It notes the names that only the cluster can tell about. */
class Inspection implements Checks {
  readonly refusals: GuardRefusal[] = [];
  readonly claims: [NameKind, string][] = [];
  /** What to ask the cluster, by a key that is the same in the next pass. */
  readonly questions = new Map<string, () => Promise<unknown>>();

  constructor(
    private readonly parts: GuardParts,
    /** The questions that were answered for this request. A name that is still nobody's after that is free. */
    private readonly asked: ReadonlySet<string>,
    private readonly createsTopics: boolean | null,
  ) {}

  topic(name: string, change: "records" | "settings"): Refusal | null {
    if (change === "records" && this.parts.topics.isFed(name)) return this.#refuse(name, generatedTopicRefusal(name));
    return this.#check("topic", name);
  }

  topicWithId(id: string, change: "records" | "settings"): Refusal | null {
    const { topics, cluster } = this.parts;
    const name = topics.nameOf(id);
    if (name !== undefined) return this.topic(name, change);
    if (this.#ask(`id ${id}`, async () => topics.learn(await cluster.topics()))) return null;
    // Another broker may already know the id, so the request cannot be left to Kafka.
    return { errorCode: Code.UNKNOWN_TOPIC_ID, errorMessage: "The cluster has no topic with this id." };
  }

  newTopic(name: string, how: "asked" | "automatic"): void {
    if (!isKafkaName(name)) return;
    if (how === "automatic") {
      if (this.createsTopics === false || this.parts.ownership.ownerOf("topic", name) !== null) return;
      if (this.#ask(AUTO_CREATION, () => this.parts.cluster.createsTopics())) return;
    }
    if (this.#ownerOf("topic", name) !== "other") this.claims.push(["topic", name]);
  }

  group(id: string | null, creates?: "creates"): Refusal | null {
    return id === null ? null : this.#check("group", id, creates);
  }

  transactionalId(id: string | null, creates?: "creates"): Refusal | null {
    return id === null ? null : this.#check("transactional-id", id, creates);
  }

  cluster(what: string): Refusal {
    const errorMessage = `rebalance-lab does not let a program change ${what} on a real cluster. Leave this step out, or do it before the run.`;
    return this.#refuse(null, { errorCode: Code.CLUSTER_AUTHORIZATION_FAILED, errorMessage });
  }

  #check(kind: NameKind, name: string, creates?: "creates"): Refusal | null {
    const owner = this.#ownerOf(kind, name);
    if (owner === null && creates) this.claims.push([kind, name]);
    if (owner !== "other") return null;
    const { errorCode, word } = KINDS[kind];
    const errorMessage = `The ${word} ${name} is on the cluster but was not created by this run, so rebalance-lab does not let a program change it. Use another name.`;
    return this.#refuse(name, { errorCode, errorMessage });
  }

  #ownerOf(kind: NameKind, name: string): "run" | "other" | null {
    const { ownership, cluster } = this.parts;
    const owner = ownership.ownerOf(kind, name);
    if (owner !== null) return owner;
    this.#ask(`${kind} ${name}`, async () => {
      const has = { topic: cluster.hasTopic, group: cluster.hasGroup, "transactional-id": cluster.hasTransactionalId };
      if (await has[kind].call(cluster, name)) ownership.found(kind, name);
    });
    return null;
  }

  /** Returns whether the answer is still to come. */
  #ask(key: string, question: () => Promise<unknown>): boolean {
    if (!this.asked.has(key)) this.questions.set(key, question);
    return !this.asked.has(key);
  }

  #refuse(subject: string | null, { errorCode, errorMessage }: Refusal): Refusal {
    this.refusals.push({ subject, errorCode, errorMessage });
    return { errorCode, errorMessage };
  }
}

export interface GuardParts {
  ownership: Ownership;
  cluster: Pick<ClusterNames, "hasTopic" | "hasGroup" | "hasTransactionalId" | "topics" | "createsTopics">;
  topics: KnownTopics;
}

/** Keeps users' programs from changing anything on the cluster that the run did not create. */
export class Guard {
  #createsTopics: boolean | null = null;

  constructor(private readonly parts: GuardParts) {}

  /** Rejects with a `LabFailure` if the cluster cannot be asked. The request must then not be sent. */
  async decide({ api, apiVersion, body }: DecodedRequest<KafkaApi>): Promise<Decision> {
    const rule = RULES[api] as ((body: unknown, check: Checks, version: number) => Decision["verdict"]) | undefined;
    const asked = new Set<string>();
    for (;;) {
      const inspection = new Inspection(this.parts, asked, this.#createsTopics);
      const verdict = rule?.(body, inspection, apiVersion) ?? null;
      const { questions, claims, refusals } = inspection;
      if (questions.size === 0) {
        for (const [kind, name] of claims) this.parts.ownership.claim(kind, name);
        return { verdict, refusals, newTopics: claims.flatMap(([kind, name]) => (kind === "topic" ? name : [])) };
      }
      for (const [key, question] of questions) {
        const answer = await question();
        if (key === AUTO_CREATION) this.#createsTopics = answer as boolean;
        asked.add(key);
      }
    }
  }

  /** Call this with the reply to each CreateTopics, and with the topics that were claimed for it. */
  topicsCreated({ topics }: WireReplyBody<"CreateTopics">, claimed: string[]): void {
    const { ownership } = this.parts;
    for (const { name, errorCode } of topics) {
      // A topic whose creation timed out may still come to exist.
      const failed = errorCode !== Code.NONE && errorCode !== Code.REQUEST_TIMED_OUT;
      if (failed && claimed.includes(name)) ownership.creationFailed("topic", name);
      // Its earlier owner deleted it during the run.
      else if (errorCode === Code.NONE && !claimed.includes(name)) ownership.claim("topic", name);
    }
  }
}
