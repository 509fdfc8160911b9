import { setTimeout as sleep } from "node:timers/promises";
import { readConfigText } from "./load.ts";

const POLL_MS = 250;

/**
 * Each new text of a file, or why it cannot be read, until the signal fires. It polls, since change events
 * miss editors that rename and mounts that swap a symlink.
 */
export async function* watchConfig(file: string, initial: string, signal: AbortSignal): AsyncGenerator<string | Error> {
  let reported = initial;
  let previous = initial;
  while (await sleep(POLL_MS, true, { signal }).catch(() => false)) {
    const read = await readConfigText(file).catch((error: Error) => error);
    const current = String(read);
    // Only once it has stood still: half a file can be valid and lack its limits.
    if (current === previous && current !== reported) {
      reported = current;
      yield read;
    }
    previous = current;
  }
}
