import type { Database, Statement } from "better-sqlite3";
import type { Driver, Upsert } from "../sql/driver.ts";
import { conflictClause, values } from "../sql/rows.ts";

export function sqliteDriver(db: Database): Driver {
  const statements = new Map<string, Statement>();
  const upserts = new WeakMap<Upsert, string>();
  const prepared = (sql: string): Statement => {
    const statement = statements.get(sql) ?? db.prepare(sql);
    statements.set(sql, statement);
    return statement;
  };
  return {
    all: <Row>(sql: string, params = {}) => prepared(sql).all(params) as Row[],
    run: (sql, params = {}) => void prepared(sql).run(params),
    upsert(upsert, rows) {
      const sql =
        upserts.get(upsert) ?? `INSERT INTO ${upsert.table} ${values(upsert.fields)} ${conflictClause(upsert)}`;
      upserts.set(upsert, sql);
      for (const row of rows) prepared(sql).run(row);
    },
    among: "SELECT value FROM json_each(@among)",
    indexedBy: (index) => `INDEXED BY ${index}`,
  };
}
