import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { seededRandom } from "../../ports/random.ts";
import type { LastAssignment } from "../../protocol/assignors/claims.ts";
import { assignGroup } from "../../protocol/assignors/classic.ts";
import { ChangingGroup, joinedMember } from "../../protocol/assignors/testing.ts";
import { decodeAssignment } from "../../protocol/consumer-protocol.ts";
import { partitionNames } from "../../protocol/partitions.ts";
import { ASSIGNOR_NAMES, type AssignorName } from "../../protocol/settings.ts";
import { javaCommand } from "../kafka/jvm.ts";

/** A changing group's rebalances. A member misses one in five, and comes back with stale claims. */
function* rebalances(assignor: AssignorName, identical: boolean, seed: number) {
  const random = seededRandom("leader", seed);
  const group = new ChangingGroup(random, identical);
  const had = new Map<string, LastAssignment>();
  for (let generation = 1; generation <= 20; generation++) {
    group.change();
    const members = [...group.subscriptions]
      .filter((_, index) => index === 0 || random() >= 0.2)
      .map(([memberId, topics]) => joinedMember(assignor, memberId, topics, had.get(memberId) ?? null));
    const ours = assignGroup(assignor, members, group.counts).assignments.map(({ memberId, assignment }) => {
      const { partitions } = decodeAssignment(assignment);
      had.set(memberId, { partitions, generation });
      return partitionNames(partitions).sort().join();
    });
    const counts = Array.from(group.counts, (entry) => entry.join("="));
    const subscriptions = members.map(
      ({ memberId, metadata }) => `${memberId}:${Buffer.from(metadata).toString("hex")}`,
    );
    yield { question: [assignor, ...counts, ...subscriptions].join(" "), ours: ours.join(";") };
  }
}

async function disagreements(assignor: AssignorName, identical: boolean) {
  const cases = Array.from({ length: 25 }, (_, seed) => [...rebalances(assignor, identical, seed)]).flat();
  const [java, ...args] = await javaCommand(fileURLToPath(new URL("Leader.java", import.meta.url)));
  const input = cases.map(({ question }) => `${question}\n`).join("");
  const answers = execFileSync(java, args, { input, encoding: "utf8", stdio: "pipe", timeout: 60_000 }).split("\n");
  return cases.map((one, index) => ({ ...one, java: answers[index] })).filter(({ ours, java }) => ours !== java);
}

it.each(ASSIGNOR_NAMES)("%s agrees with the Java client when subscriptions are identical", async (assignor) => {
  expect(await disagreements(assignor, true)).toEqual([]);
});

// The Java client's sticky assignors cannot judge here: on some of these groups they never return.
it.each(["range", "roundrobin"] as const)(
  "%s agrees with the Java client when subscriptions differ",
  async (assignor) => {
    expect(await disagreements(assignor, false)).toEqual([]);
  },
);
