import type { Database } from "better-sqlite3";
import { MIGRATIONS, requireKnownFormat } from "../sql/schema.ts";

/** "TskG": tells a ledger from some other program's database. */
const APPLICATION_ID = 0x54736b47;

/** The file's format version. Throws, having changed nothing, if this release must not write to it. */
export function formatVersion(db: Database): number {
  const { id, version, objects } = db
    .prepare(
      `SELECT application_id AS id, user_version AS version, (SELECT count(*) FROM sqlite_schema) AS objects
       FROM pragma_application_id, pragma_user_version`,
    )
    .get() as { id: number; version: number; objects: number };
  if (id !== APPLICATION_ID && objects > 0) throw new Error("it is another program's database");
  requireKnownFormat(version);
  return version;
}

export function migrate(db: Database): void {
  if (formatVersion(db) === MIGRATIONS.length) return;
  db.transaction(() => {
    // Read again under the lock: another process may have started at the same moment.
    for (const migration of MIGRATIONS.slice(formatVersion(db))) db.exec(migration);
    db.pragma(`application_id = ${APPLICATION_ID}`);
    db.pragma(`user_version = ${MIGRATIONS.length}`);
  }).immediate();
}
