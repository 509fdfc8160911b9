// Runs the ledger's simulation for COUNT seeds from FIRST: npm run simulate -- COUNT FIRST
import { simulate } from "../test/simulation/world.ts";

const [count = 1_000_000, first = 0] = process.argv.slice(2).map(Number);
for (let seed = first; seed < first + count; seed++) {
  await simulate(seed).catch((cause) => {
    throw new Error(`Seed ${seed} failed. Replay it with: npm run simulate -- 1 ${seed}`, { cause });
  });
  if ((seed + 1) % 10_000 === 0) console.log(`Seeds up to ${seed} passed.`);
}
console.log(`${count} seeds from ${first} passed.`);
