// npm run search -- [advice] <how many seeds> [first seed]
import { searchSeed } from "./check.ts";
import { followAdvice } from "./follow-advice.ts";

const checksAdvice = process.argv[2] === "advice";
const [count = 1_000, first = 1] = process.argv.slice(checksAdvice ? 3 : 2).map(Number);
let failures = 0;
let evictions = 0;
for (let seed = first; seed < first + count; seed++) {
  const { failure, evicted } = checksAdvice ? followAdvice(seed) : { failure: searchSeed(seed), evicted: false };
  if (evicted) evictions++;
  if (failure === null) continue;
  failures++;
  console.log(`${failure}---`);
}
console.log(`${count - failures} passed, ${failures} failed`);
if (checksAdvice) console.log(`${evictions} of the runs evicted a member before the advice was followed`);
process.exitCode = failures > 0 ? 1 : 0;
