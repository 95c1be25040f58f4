// An assignor that keeps joined topics together, as Kafka Streams does: partition N of every topic forms one task, and
// a task has one owner. Unlike `range`, it also leaves a task with the member that had it, as far as balance allows.
//
//   rebalance-lab compare examples/joined-topics.yaml --sim \
//     --assignor joined=examples/joined-topics-assignor.mjs \
//     --assignor cooperative-joined=examples/joined-topics-assignor.mjs

/** @type {import("rebalance-lab").UserAssignor} */
export default function assign({ members, partitions }) {
  const topics = Object.keys(partitions);
  if (members.some((member) => topics.some((topic) => !member.topics.includes(topic))))
    throw new Error("every member must subscribe to all of the joined topics");

  const taskCount = Math.max(0, ...Object.values(partitions));
  const free = new Set(Array(taskCount).keys());
  const shares = members
    .map(({ id, owned }) => ({ id, had: new Set(Object.values(owned).flat()), tasks: [] }))
    .sort((a, b) => b.had.size - a.had.size);
  // If the tasks do not divide evenly, the members that had the most get one more.
  const quota = (index) => Math.floor(taskCount / shares.length) + (index < taskCount % shares.length ? 1 : 0);
  const fill = (candidatesOf) => {
    for (const [index, share] of shares.entries())
      for (const task of candidatesOf(share))
        if (share.tasks.length < quota(index) && free.delete(task)) share.tasks.push(task);
  };
  fill(({ had }) => had);
  fill(() => free);

  const partitionsOf = (tasks) => topics.map((topic) => [topic, tasks.filter((task) => task < partitions[topic])]);
  return Object.fromEntries(shares.map(({ id, tasks }) => [id, Object.fromEntries(partitionsOf(tasks))]));
}
