import type { Ledger } from "../budget/ledger.ts";
import { asOf, type Task } from "../budget/task.ts";
import { EMPTY_TRAIL } from "../budget/trail.ts";
import { Refusal } from "../core/refusal.ts";
import { takeToken } from "../resilience/rate-limit.ts";
import { causeOf } from "../telemetry/log.ts";
import type { Books } from "./books.ts";
import { note, resume } from "./continuing.ts";
import { GroupCommit } from "./group-commit.ts";
import { end, open } from "./lifecycle.ts";
import { reserve } from "./reserve.ts";
import { settle, upkeep } from "./settle.ts";
import type { Database, Tables } from "./tables.ts";

function unavailable(error: unknown): never {
  const message = `Taskgate cannot use its ledger (${causeOf(error)}), so it admits nothing. Try again shortly.`;
  throw new Refusal("store_unavailable", message, 1000);
}

/** The ledger on any database. */
export function ledgerOn(database: Database): Ledger {
  const commits = new GroupCommit(database);
  const write = <T>(operation: (books: Books) => Promise<T>) => commits.run(operation).catch(unavailable);
  const read = async <T>(query: (tables: Tables) => T | Promise<T>) => {
    try {
      return await query(database.tables);
    } catch (error) {
      return unavailable(error);
    }
  };
  const current = (tasks: Task[]) => tasks.map((task) => asOf(task, database.now()));

  return {
    open: (opening) => write((books) => open(books, opening)),
    reserve: (reservation) => write((books) => reserve(books, reservation)),
    settle: (callId, charge) =>
      write(async (books) => {
        const call = await books.tables.call(callId);
        return call && settle(books, call, charge);
      }),
    end: (taskKey, ending) => write((books) => end(books, taskKey, ending)),
    note: (taskKey, notes) => write((books) => note(books, taskKey, notes)),
    resume: (taskKey, added, slots) => write((books) => resume(books, taskKey, added, slots)),
    trail: (taskKey, read) =>
      write(async (books) => {
        const answer = read((await books.tables.trail(taskKey)) ?? EMPTY_TRAIL, await books.task(taskKey), books.now);
        if (answer.trail) await books.tables.putTrail(taskKey, answer.trail);
        return answer;
      }),
    watch: (watch) => write(async ({ tables }) => tables.insertWatch(watch)),
    unwatch: (id, graceMs) =>
      write(async ({ tables, now }) =>
        graceMs === undefined ? tables.deleteWatch(id) : tables.leaveWatch(id, now + graceMs),
      ),
    throttle: (id, rate) =>
      write(async ({ tables, now }) => {
        const taken = takeToken(await tables.bucket(id), rate, now);
        if ("waitMs" in taken) return taken.waitMs;
        await tables.putBucket(id, taken);
        return 0;
      }),
    upkeep: (owner, leaseMs) => write((books) => upkeep(books, owner, leaseMs)),

    task: (key) => read((tables) => tables.task(key)).then((task) => task && asOf(task, database.now())),
    tasksCalled: (id, account) => read((tables) => tables.tasksCalled(id, account)).then(current),
    tasks: (query) => read((tables) => tables.tasks(query, database.now())).then(current),
    tasksWith: (keys) => read((tables) => tables.tasksWith(keys)).then(current),
    ended: (keys) => read((tables) => tables.endedAmong(keys)),
    call: (id) => read((tables) => tables.call(id)),
    calls: (taskKey, page) => read((tables) => tables.calls(taskKey, page)),
    token: (digest) => read((tables) => tables.token(digest)),
    references: (ids) => read((tables) => tables.references(ids)),
    now: () => database.now(),
    async close() {
      await commits.idle();
      await database.close();
    },
  };
}
