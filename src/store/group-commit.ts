import { setImmediate as nextTick } from "node:timers/promises";
import { Books } from "./books.ts";
import type { Database } from "./tables.ts";

type Operation<T> = (books: Books) => Promise<T>;

interface Group {
  operations: Operation<unknown>[];
  results: Promise<unknown[]>;
}

/** Runs the operations of one tick in order, in one transaction. None is answered before all are committed. */
export class GroupCommit {
  #gathering: Group | undefined;
  #last: Promise<unknown> = Promise.resolve();

  constructor(private readonly database: Database) {}

  async run<T>(operation: Operation<T>): Promise<T> {
    this.#gathering ??= this.#gather();
    const { operations, results } = this.#gathering;
    const index = operations.push(operation) - 1;
    return (await results)[index] as T;
  }

  /** Resolves once everything queued so far has been committed or has failed. */
  idle(): Promise<unknown> {
    return this.#last;
  }

  #gather(): Group {
    const operations: Operation<unknown>[] = [];
    const results = this.#last.then(() => nextTick()).then(() => this.#commit(operations));
    this.#last = results.catch(() => {});
    return { operations, results };
  }

  #commit(operations: Operation<unknown>[]): Promise<unknown[]> {
    this.#gathering = undefined;
    return this.database.transaction(async (tables) => {
      const books = new Books(tables, this.database.now());
      const results: unknown[] = [];
      for (const operation of operations) results.push(await operation(books));
      await books.close();
      return results;
    });
  }
}
