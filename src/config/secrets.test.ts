import { expect, test } from "vitest";
import { parseConfig } from "./load.ts";

const secretsOf = async (server) =>
  (await parseConfig(JSON.stringify({ allowNetworks: "127.0.0.1", servers: { a: server } }), "x.yaml", {})).secrets
    .values;

test("a command's credentials are told from its other settings", async () => {
  const env = {
    API_KEY_PROD: "s1",
    MYSQL_PWD: "s2",
    DATABASE_URL: "postgres://app:s3@db/x",
    MCP_HEADERS: '{"Authorization":"Bearer s4"}',
    SIGNING_KEY: "s5-0123456789abcdef",
    JIRA_PROJECT_KEY: "PLATFORM2",
    AUTH_MODE: "client_credentials",
    GOOGLE_APPLICATION_CREDENTIALS: "/etc/key.json",
  };
  const args = ["--api-key", "s6", "--token=s7", "--root", "/data", "serve"];
  expect(await secretsOf({ command: "x", env, args })).toEqual([
    "s1",
    "s2",
    "s3",
    "s4",
    "s5-0123456789abcdef",
    "s6",
    "s7",
  ]);
});

test("so are a URL's", async () => {
  const headers = { Cookie: "sid=s1; theme=s2", "X-Key": "s3", "X-Version": "2024-01-01" };
  const secrets = await secretsOf({
    mcp: "http://127.0.0.1/?appid=s4",
    headers,
    basicAuth: { user: "s5", password: "X" },
  });
  expect(secrets).toEqual(expect.arrayContaining(["s1", "s2", "s3", "s4", "s5"]));
  expect(secrets).not.toContain("2024-01-01");
});
