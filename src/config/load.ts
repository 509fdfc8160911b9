import { readFile, stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { causeOf } from "../telemetry/log.ts";
import { type Config, crossCheck, resolveConfig } from "./config.ts";
import { ConfigDocument, ConfigError, type Environment } from "./document.ts";
import { fileSchema } from "./schema.ts";

const MAX_FILE_BYTES = 1024 * 1024;

/** Throws a `ConfigError` that lists every problem found. Relative paths start at the folder of `file`. */
export function parseConfig(text: string, file: string, env: Environment): Config {
  const document = new ConfigDocument(text, env);
  const parsed = document.problems.length === 0 ? fileSchema.safeParse(document.value) : undefined;
  for (const issue of parsed?.error?.issues ?? []) {
    const keys = issue.code === "unrecognized_keys" ? issue.keys : [];
    for (const [index, message] of issue.message.split("\n").entries()) {
      document.complain([...issue.path, ...keys.slice(index, index + 1)], message);
    }
  }
  if (parsed?.data) crossCheck(parsed.data, (path, message) => document.complain(path, message));
  if (!parsed?.data || document.problems.length > 0) throw new ConfigError(file, document.problems);
  return resolveConfig(parsed.data, dirname(resolve(file)), [...document.variables]);
}

const UNREADABLE: Record<string, string> = {
  ENOENT: "there is no such file. Run taskgate init to write one, or name yours with --config.",
  ERR_ENCODING_INVALID_ENCODED_DATA: "the file is not UTF-8. Save it as UTF-8.",
};

export async function readConfigText(file: string): Promise<string> {
  let message: string;
  try {
    const { size } = await stat(file);
    if (size <= MAX_FILE_BYTES) return new TextDecoder("utf-8", { fatal: true }).decode(await readFile(file));
    message = `the file has ${size} bytes, and the limit is ${MAX_FILE_BYTES}. Check that it is the right file.`;
  } catch (error) {
    message = UNREADABLE[causeOf(error)] ?? `the file cannot be read (${causeOf(error)}).`;
  }
  throw new ConfigError(file, [{ line: 1, message }]);
}

export const loadConfig = async (file: string, env: Environment): Promise<Config> =>
  parseConfig(await readConfigText(file), file, env);

/** A gateway without keys could serve nobody. An emptied file must not pass for one without limits, either. */
export function requireKeys(config: Config, file: string): Config {
  if (config.keys.size > 0) return config;
  const message =
    "keys is missing, and there is no anonymous mode. Add a key, or see the file that taskgate init writes.";
  throw new ConfigError(file, [{ line: 1, message }]);
}
