// Reads a pool's `done`, which says where a user's program shows that it has finished a record.
import { hasIds, ID_PLACEHOLDER } from "../../model/record-ids.ts";
import type { ClientName, DoneSpec, Subscription } from "../../model/scenario.ts";
import { isKafkaName } from "../../protocol/partitions.ts";
import { regexError } from "../../protocol/topic-regex.ts";
import { at, refuse, type Tree } from "../tree.ts";
import { quote } from "../wording.ts";
import { read } from "./read.ts";
import { doneSchema } from "./schema.ts";
import type { Topics } from "./topics.ts";

export function readDone(written: Tree, { specs }: Topics): DoneSpec {
  const { topics = [], output = null, perRecord } = read(doneSchema, written, "done");
  if (topics.length === 0 && output === null) refuse(written, "done needs topics, output or both");
  for (const [index, name] of topics.entries()) {
    const place = at(written, "topics", index);
    if (!isKafkaName(name)) refuse(place, `${quote(name)} is not a valid topic name`);
    if (specs.some((topic) => topic.name === name && topic.rate + topic.backlog > 0))
      refuse(place, `${name} has a rate or a backlog, so your program cannot produce to it`);
  }
  const error = output === null ? null : regexError(output);
  if (error !== null) refuse(at(written, "output"), `output is not an RE2 regular expression: ${error}`);
  return { topics, output, perRecord };
}

/** The topics of a pool without `subscribe`. A service does not read the topics that it writes its results to. */
export function defaultTopics(client: ClientName, done: DoneSpec | undefined, { specs }: Topics): string[] {
  const isService = (client === "app" || done !== undefined) && specs.some(hasIds);
  const inputs = specs.filter((topic) => topic.records || topic.id || topic.rate + topic.backlog > 0);
  return (isService ? inputs : specs).map(({ name }) => name).filter((name) => !done?.topics.includes(name));
}

/** Refuses a `done` that could not confirm the records of this subscription. */
export function checkDone(done: DoneSpec, written: Tree, subscribe: Subscription, { specs }: Topics): void {
  const both = done.topics.find((topic) => subscribe.topics.includes(topic));
  if (both !== undefined) refuse(at(written, "topics"), `${both} cannot be both under subscribe and under done`);
  if (!specs.some((topic) => subscribe.topics.includes(topic.name) && hasIds(topic)))
    refuse(
      written,
      `done needs records with ids: give a subscribed topic a records file with ${ID_PLACEHOLDER} in it, or id: key`,
    );
}
