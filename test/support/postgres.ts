import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import pg from "pg";
import { serveOnLoopback } from "../../src/demo/loopback.ts";

const PROGRAMS = fileURLToPath(new URL("../../scripts/programs.sh", import.meta.url));

/** PostgreSQL refuses to run as root. */
const NOBODY = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : {};

export async function query(url: string, sql: string) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(sql)).rows;
  } finally {
    await client.end();
  }
}

/** A real server of its own, on loopback. Without `durable` it does not wait for the disk. */
export async function startPostgres({ durable = false } = {}) {
  const bin = execFileSync(PROGRAMS, ["postgresql"], { encoding: "utf8" }).trim();
  const folder = mkdtempSync(join(tmpdir(), "postgres-"));
  chmodSync(folder, 0o777);
  const data = join(folder, "data");
  const options = { ...NOBODY, cwd: folder, env: { LC_ALL: "C" } };
  execFileSync(join(bin, "initdb"), ["-D", data, "-U", "taskgate", "-A", "trust", "-E", "UTF8", "--no-sync"], options);
  const { port, close } = await serveOnLoopback(() => {});
  await close();
  const urlOf = (database: string) => `postgres://taskgate:password-of-the-store@127.0.0.1:${port}/${database}`;

  async function start() {
    const args = ["-D", data, "-p", String(port), "-h", "127.0.0.1", "-k", "", "-c", `fsync=${durable}`];
    const started = spawn(join(bin, "postgres"), args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
    await new Promise((resolve, reject) => {
      started.stderr.on("data", (line) => String(line).includes("ready to accept connections") && resolve(undefined));
      started.once("exit", () => reject(new Error("postgres did not start")));
    });
    return started;
  }

  let server = await start();
  let databases = 0;
  /** As a crash does: with no checkpoint, and no goodbye to its clients. */
  const crash = async () => void (server.kill("SIGQUIT") && (await once(server, "exit")));
  return {
    crash,
    async recover() {
      server = await start();
    },
    /** The URL of a new, empty database. */
    async database() {
      const name = `store${databases++}`;
      await query(urlOf("postgres"), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    async stop() {
      await crash();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
