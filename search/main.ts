// npm run search -- <how many seeds> [first seed]
import { searchSeed } from "./check.ts";

const [count = 1_000, first = 1] = process.argv.slice(2).map(Number);
let failures = 0;
for (let seed = first; seed < first + count; seed++) {
  const found = searchSeed(seed);
  if (found === null) continue;
  failures++;
  console.log(`${found}---`);
}
console.log(`${count - failures} passed, ${failures} failed`);
process.exitCode = failures > 0 ? 1 : 0;
