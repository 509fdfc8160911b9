import type { Database, Statement } from "better-sqlite3";
import type { Call, Funds } from "../../budget/call.ts";
import type { TaskQuery } from "../../budget/ledger.ts";
import type { Tables } from "../tables.ts";
import {
  assign,
  CALL_CHANGING,
  CALL_FIELDS,
  select,
  TASK_CHANGING,
  TASK_FIELDS,
  type TaskRow,
  taskFromRow,
  taskToRow,
  values,
} from "./rows.ts";

const TASKS = `SELECT ${select(TASK_FIELDS)} FROM tasks`;
const INSERT_TASK = `INSERT INTO tasks ${values([...TASK_FIELDS, "dueAt", "parentKey", "idempotencyDigest"])}`;
const UPDATE_TASK = `UPDATE tasks SET ${assign([...TASK_CHANGING, "dueAt"])} WHERE key = @key`;
const TASK_BY_KEY = `${TASKS} WHERE key = ?`;
const RUNNING = "stop_reason IS NULL AND (due_at IS NULL OR due_at > @now)";

const CALLS = `SELECT ${select(CALL_FIELDS)} FROM calls`;
const INSERT_CALL = `INSERT INTO calls ${values(CALL_FIELDS)}`;
const UPDATE_CALL = `UPDATE calls SET ${assign(CALL_CHANGING)} WHERE id = @id`;
const CALL_BY_ID = `${CALLS} WHERE id = ?`;

const filterOf = ({ account, type, status, family, after }: TaskQuery): string =>
  [
    "TRUE",
    account !== undefined && "account = @account",
    type !== undefined && "type = @type",
    status !== undefined && `${status === "ended" ? "NOT " : ""}(${RUNNING})`,
    family !== undefined && "(key = @family OR parent_key = @family)",
    after !== undefined && "seq < (SELECT seq FROM tasks WHERE key = @after)",
  ]
    .filter(Boolean)
    .join(" AND ");

export function sqliteTables(db: Database): Tables {
  const statements = new Map<string, Statement>();
  const prepared = (sql: string): Statement => {
    const statement = statements.get(sql) ?? db.prepare(sql);
    statements.set(sql, statement);
    return statement;
  };
  const one = <T>(sql: string, ...params: unknown[]) => prepared(sql).get(...params) as T | undefined;
  const all = <T>(sql: string, ...params: unknown[]) => prepared(sql).all(...params) as T[];
  const run = (sql: string, ...params: unknown[]) => void prepared(sql).run(...params);
  const tasks = (sql: string, ...params: unknown[]) => all<TaskRow>(sql, ...params).map(taskFromRow);
  const keys = (sql: string, ...params: unknown[]) => all<{ key: string }>(sql, ...params).map((row) => row.key);

  return {
    task: (key) => tasks(TASK_BY_KEY, key)[0],
    tasksCalled: (id, account) =>
      account === undefined
        ? tasks(`${TASKS} WHERE id = ? LIMIT 2`, id)
        : tasks(`${TASKS} WHERE id = ? AND account = ?`, id, account),
    tasks: (query, now) => tasks(`${TASKS} WHERE ${filterOf(query)} ORDER BY seq DESC LIMIT @limit`, { ...query, now }),
    tasksWith: (among) => tasks(`${TASKS} WHERE key IN (SELECT value FROM json_each(?))`, JSON.stringify(among)),
    endedAmong: (among) =>
      tasks(
        `${TASKS} WHERE key IN (SELECT value FROM json_each(?)) AND stop_reason <> 'abandoned'`,
        JSON.stringify(among),
      ),
    idempotentTaskKey: (digest) => keys("SELECT key FROM tasks WHERE idempotency_digest = ?", digest)[0],
    childKeys: (parentKey) => keys("SELECT key FROM tasks WHERE parent_key = ?", parentKey),
    dueTaskKeys: (now, limit) => keys("SELECT key FROM tasks WHERE due_at <= ? LIMIT ?", now, limit),
    runningRoots: (account, now) =>
      one<{ count: number }>(
        `SELECT count(*) AS count FROM tasks INDEXED BY tasks_in_slots
         WHERE account = @account AND parent_key IS NULL AND ${RUNNING}`,
        { account, now },
      )?.count ?? 0,
    insertTask: (task, idempotencyDigest) =>
      run(INSERT_TASK, { ...taskToRow(task), parentKey: task.ancestors[0], idempotencyDigest }),
    updateTask: (task) => run(UPDATE_TASK, taskToRow(task)),

    trail(taskKey) {
      const row = one<{ trail: string }>("SELECT trail FROM trails WHERE task_key = ?", taskKey);
      return row && JSON.parse(row.trail);
    },
    putTrail: (taskKey, trail) => run("INSERT OR REPLACE INTO trails VALUES (?, ?)", taskKey, JSON.stringify(trail)),

    insertWatch: (watch) => run("INSERT INTO watches VALUES (@id, @taskKey, @owner, NULL)", watch),
    leaveWatch: (id, dueAt) => run("UPDATE watches SET owner = NULL, due_at = ? WHERE id = ?", dueAt, id),
    deleteWatch: (id) => run("DELETE FROM watches WHERE id = ?", id),
    desertedTaskKeys(owner, now, orphansDueAt) {
      run("UPDATE watches SET due_at = NULL WHERE due_at IS NOT NULL AND owner = ?", owner);
      run(
        "UPDATE watches SET due_at = ? WHERE due_at IS NULL AND owner NOT IN (SELECT owner FROM leases)",
        orphansDueAt,
      );
      const due = new Set(keys("DELETE FROM watches WHERE due_at <= ? RETURNING task_key AS key", now));
      return [...due].filter(
        (key) => !one("SELECT 1 FROM watches WHERE task_key = ? AND (due_at IS NULL OR owner IS NULL)", key),
      );
    },

    call: (id) => one<Call>(CALL_BY_ID, id),
    calls: (taskKey, { after, limit }) =>
      all<Call>(
        `${CALLS} WHERE task_key = ? AND seq > coalesce((SELECT seq FROM calls WHERE id = ?), 0) ORDER BY seq LIMIT ?`,
        taskKey,
        after,
        limit,
      ),
    orphanedCalls: (now, limit) =>
      all<Call>(
        `${CALLS} INDEXED BY calls_running WHERE status = 'running'
         AND (expires_at <= ? OR (owner IS NOT NULL AND owner NOT IN (SELECT owner FROM leases))) LIMIT ?`,
        now,
        limit,
      ),
    insertCall: (call) => run(INSERT_CALL, call),
    updateCall: (call) => run(UPDATE_CALL, call),

    funds: (id, first) =>
      one(
        `SELECT total(spent) AS spent, total(held) AS held, total(pinned) AS pinned
         FROM balances WHERE id = ? AND day >= ?`,
        id,
        first,
      ) as Funds,
    addFunds: (id, day, change) =>
      run(
        `INSERT INTO balances VALUES (@id, @day, @spent, @held, @pinned)
         ON CONFLICT DO UPDATE SET spent = spent + @spent, held = held + @held, pinned = pinned + @pinned`,
        { id, day, ...change },
      ),

    token: (digest) =>
      one("SELECT digest, task_key AS taskKey, role, key_name AS keyName FROM tokens WHERE digest = ?", digest),
    insertToken: (token) => run("INSERT INTO tokens VALUES (@digest, @taskKey, @role, @keyName)", token),
    references: (ids) =>
      all(
        `SELECT id, account, group_id AS "group", tokens, bequest FROM stored_outputs
         WHERE id IN (SELECT value FROM json_each(?))`,
        JSON.stringify(ids),
      ),
    insertReference: (reference, at) =>
      run("INSERT OR REPLACE INTO stored_outputs VALUES (@id, @account, @group, @tokens, @bequest, @at)", {
        ...reference,
        at,
      }),
    bucket: (id) => one("SELECT used, at FROM buckets WHERE id = ?", id),
    putBucket: (id, { used, at }) => run("INSERT OR REPLACE INTO buckets VALUES (?, ?, ?)", id, used, at),
    renewLease(owner, until, now) {
      run("INSERT OR REPLACE INTO leases VALUES (?, ?)", owner, until);
      run("DELETE FROM leases WHERE expires_at <= ?", now);
    },
  };
}
