// npm run search -- [advice | deferral] <how many seeds> [first seed]
import { searchSeed } from "./check.ts";
import { compareDeferral, generateBusyScenario } from "./deferral.ts";
import { followAdvice } from "./follow-advice.ts";

const checksAdvice = process.argv[2] === "advice";
const checksDeferral = process.argv[2] === "deferral";
const [count = 1_000, first = 1] = process.argv.slice(checksAdvice || checksDeferral ? 3 : 2).map(Number);
const check = (seed: number): string | null =>
  checksDeferral ? compareDeferral(generateBusyScenario(seed), seed).difference : searchSeed(seed);
let failures = 0;
let evictions = 0;
for (let seed = first; seed < first + count; seed++) {
  const { failure, evicted } = checksAdvice ? followAdvice(seed) : { failure: check(seed), evicted: false };
  if (evicted) evictions++;
  if (failure === null) continue;
  failures++;
  console.log(`${failure}---`);
}
console.log(`${count - failures} passed, ${failures} failed`);
if (checksAdvice) console.log(`${evictions} of the runs evicted a member before the advice was followed`);
process.exitCode = failures > 0 ? 1 : 0;
