import { quote } from "../input/wording.ts";
import { readBootstrap } from "../library/kafka.ts";
import { plain } from "../report/text.ts";
import { type Leftovers, withLeftovers } from "../runner/kafka/leftovers.ts";
import { BadInput } from "../util/failures.ts";
import { EXIT, print } from "./output.ts";

function describe({ name, topics, groups, transactionalIds, kept }: Leftovers): string[] {
  const kinds = Object.entries({ topic: topics, group: groups, "transactional id": transactionalIds });
  return [
    name,
    ...kinds.flatMap(([kind, names]) => names.map((each) => `  ${kind} ${plain(each)}`)),
    ...kept.map((each) => `  but not the ${plain(each)}, which somebody else may have used since`),
  ];
}

/** Lists what runs have left on a cluster. It removes only the runs that are named, because one may still be playing. */
export async function clean(runNames: string[], flags: { kafka: string }): Promise<number> {
  await withLeftovers(readBootstrap(flags.kafka), async (runs, remove) => {
    const unknown = runNames.find((name) => !runs.some((run) => run.name === name));
    if (unknown !== undefined)
      throw new BadInput(
        `No run named ${quote(unknown)} has left anything there. Leave out the name to list the runs.`,
      );
    for (const run of runs.filter(({ name }) => runNames.includes(name))) {
      await remove(run);
      print(process.stdout, [`Removed ${describe(run).join("\n")}`]);
    }
    if (runNames.length > 0) return;
    const advice = "To remove all of that for a run that is no longer playing, add its name to this command.";
    print(process.stdout, runs.length > 0 ? [...runs.flatMap(describe), advice] : ["No run has left anything there."]);
  });
  return EXIT.pass;
}
