// Requests that the coordinator refused because their sender was out of date.
import { groupBy } from "../../util/collections.ts";
import { ofType } from "../observations/processes.ts";
import { isClassic } from "../symptoms/membership.ts";
import { listed, plural } from "../wording.ts";
import { clientLog } from "./kafka-log.ts";
import { eventOccurrence, findingRule } from "./rule.ts";

const SENDER_WAS: Record<string, string> = {
  UNKNOWN_MEMBER_ID: "no longer a member",
  ILLEGAL_GENERATION: "in a generation that the group had left",
  STALE_MEMBER_EPOCH: "at an epoch that was out of date",
  FENCED_MEMBER_EPOCH: "at an epoch that was out of date",
};

export const fencedRequests = findingRule({
  detect({ observed, window, processes, scenario, evictions }) {
    const refused = ofType(observed.events, "exchange").filter(
      ({ error, atMs }) => error in SENDER_WAS && atMs >= window.fromMs,
    );
    return [...groupBy(refused, ({ error }) => error)].map(([error, exchanges]) => {
      const members = exchanges.map(({ member }) => member);
      const commits = exchanges.filter(({ api }) => api === "OffsetCommit").length;
      const unlikeKafka =
        error === "ILLEGAL_GENERATION" &&
        scenario.coordinator.fencing === "generation-first" &&
        evictions.some(({ proc }) => proc.member === members[0]);
      const facts = { error, members, commits, unlikeKafka, proc: processes.at(members[0] ?? "", Infinity) };
      return { kind: "fenced-requests", occurrences: exchanges.map(eventOccurrence), ...facts };
    });
  },
  describe: ({ error, members, commits, unlikeKafka, occurrences }) => [
    `The coordinator refused ${plural(occurrences.length, "request")} from ${listed(members)} with ${error}: the sender was ${SENDER_WAS[error]}.`,
    commits > 0 ? `That includes ${plural(commits, "commit")}.` : null,
    unlikeKafka
      ? "That error comes from the lab's setting fencing: generation-first. Kafka answers an evicted member with UNKNOWN_MEMBER_ID."
      : null,
  ],
  advise: ({ commits }) => [
    ["This fencing keeps a stale member from overwriting offsets, and the client recovers by itself."],
    commits > 0 ? ["Catch the failed commit and poll again."] : null,
  ],
  kafkaLog({ proc, error, unlikeKafka }) {
    if (proc && isClassic(proc))
      return clientLog(proc, [`encountered ${unlikeKafka ? "UNKNOWN_MEMBER_ID" : error} from`]);
    return clientLog(proc, [error === "STALE_MEMBER_EPOCH" ? "with stale member epoch error" : "to FENCED"]);
  },
});
