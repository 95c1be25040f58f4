// Advises on random groups, and checks each proposal on seeds that the search did not use.
import { usualDelay } from "../advise/added-delay.ts";
import { advise } from "../advise/advise.ts";
import type { Config } from "../advise/config.ts";
import { type Figure as AdviceFigure, assess, worsening } from "../advise/figures.ts";
import { missedGoals } from "../advise/goals.ts";
import { search } from "../advise/search.ts";
import { constantTime, type Setup } from "../advise/setup.ts";
import { configOf, labFrom } from "../advise/testing.ts";
import { writeConsumerConfig } from "../input/config-file/write.ts";
import { meanRecordMs } from "../model/scenario.ts";
import { seededRandom } from "../ports/random.ts";
import { assignorClass } from "../protocol/settings.ts";
import { RandomChoices } from "../search/random-choices.ts";
import type { Figure } from "./figure.ts";

const FIRST = Number(process.env.ADVISE_FIRST ?? 1);
const GROUPS = Number(process.env.ADVISE_GROUPS ?? 50);
const UNSEEN_SEED = 1_000;

function configText(random: RandomChoices, client: Setup["client"]): string {
  const sessionMs = 1000 * random.pick(10, 17, 30, 45, 120);
  if (client === "kafkajs") return JSON.stringify({ sessionTimeout: sessionMs });
  const assignor = random.pick("range", "roundrobin", "cooperative-sticky" as const);
  const classic = [
    `session.timeout.ms=${sessionMs}`,
    `partition.assignment.strategy=${client === "java" ? assignorClass(assignor) : assignor}`,
  ];
  return [
    ...(random.chance(0.15) ? ["group.protocol=consumer"] : classic),
    `max.poll.interval.ms=${1000 * random.pick(120, 300)}`,
    `enable.auto.commit=${random.chance(0.5)}`,
    // biome-ignore lint/suspicious/noTemplateCurlyInString: The config holds a placeholder.
    ...(random.chance(0.25) ? ["group.instance.id=${HOSTNAME}"] : []),
    ...(client === "java" ? [`max.poll.records=${random.pick(37, 200, 500)}`] : []),
  ].join("\n");
}

function randomGroup(seed: number): { text: string; group: Partial<Setup> } {
  const random = new RandomChoices(seededRandom(seed, "group"));
  const client = random.pick<Setup["client"]>("java", "java", "librdkafka", "kafkajs");
  const replicas = random.int(2, 5);
  const partitions = random.int(replicas, 2 * replicas + 1);
  const p50Ms = random.int(7, 90);
  const record = random.chance(0.5) ? constantTime(p50Ms) : { p50Ms, p99Ms: p50Ms * random.int(3, 25) };
  const busiestShare = Math.ceil(partitions / replicas) / partitions;
  const rate = Math.ceil((random.int(15, 70) * 10) / meanRecordMs(record) / busiestShare);
  const names = random.pick<Setup["names"]>("fresh", "stable");
  const group = { client, replicas, record, names, startupMs: random.int(2_000, 45_000) };
  const topics = { topic: { partitions, rate } };
  return { text: configText(random, client), group: { ...group, topics, latencyMs: random.pick(0, 0, 3, 40) } };
}

async function check(seed: number): Promise<string[]> {
  const { text, group } = randomGroup(seed);
  const today = configOf(text, group);
  const lab = labFrom(1);
  const [plan] = (await advise(lab, today, [today.setup.names])).plans;
  if (!plan?.proposal) return [];
  const { config, changes } = plan.proposal;
  const unseen = labFrom(UNSEEN_SEED);
  const usual = await usualDelay(unseen.play, today.setup);
  const weekOf = async ({ setup }: Config) => (await assess(unseen, setup, usual)).figures[0] as AdviceFigure;
  const isSlower = worsening(await weekOf(today), await weekOf(config)) > 0;
  const missedToday = await missedGoals(unseen, today.setup);
  const newlyMissed = (await missedGoals(unseen, config.setup)).filter((goal) => !missedToday.includes(goal));
  const pasted = configOf(writeConsumerConfig(config.changes, today.file).appliedText(), group);
  const again = await search(lab, pasted);
  return [
    "proposals",
    ...(isSlower ? [changes.some(({ goal }) => goal) ? "slower, to meet a goal" : "slower"] : []),
    ...(newlyMissed.length > 0 ? ["breaks a goal"] : []),
    ...(again.steps.length > 0 || plan.unmet.length > 0 ? ["not good"] : []),
  ];
}

export async function run(): Promise<Figure[]> {
  const outcomes: string[] = [];
  for (let seed = FIRST; seed < FIRST + GROUPS; seed++) {
    const own = await check(seed);
    if (own.length > 1) console.log(`  group ${seed}: ${own.slice(1).join("; ")}`);
    outcomes.push(...own);
  }
  const counted = (name: string, outcome: string): Figure => ({
    name,
    value: outcomes.filter((each) => each === outcome).length,
    unit: `of ${GROUPS} groups`,
  });
  return [
    counted("with a proposal", "proposals"),
    counted("more delay on unseen seeds, as the price of a goal", "slower, to meet a goal"),
    { ...counted("more delay on unseen seeds otherwise", "slower"), atMost: 0 },
    { ...counted("a goal broken on unseen seeds", "breaks a goal"), atMost: 0 },
    { ...counted("advice on the proposal is not that it is good", "not good"), atMost: 0 },
  ];
}
