import type { Dialler } from "../upstreams/dialler.ts";
import type { Complain, Path } from "./document.ts";
import type { ConfigFile } from "./schema.ts";

/** Checks every upstream's URL as it resolves now. Each is checked again whenever it is dialled. */
export async function checkAddresses(file: ConfigFile, dialler: Dialler, complain: Complain): Promise<void> {
  const urls: [Path, string][] = [];
  const collect = (path: Path, { url, mcp }: { url?: string; mcp?: string }) => {
    if (url) urls.push([[...path, "url"], url]);
    if (mcp) urls.push([[...path, "mcp"], mcp]);
  };
  for (const section of ["providers", "servers"] as const) {
    for (const [name, upstream] of Object.entries(file[section])) {
      collect([section, name], upstream);
      for (const [index, target] of upstream.targets.entries()) collect([section, name, "targets", index], target);
    }
  }
  collect(["traces"], file.traces ?? {});
  for (const [name, webhook] of Object.entries(file.webhooks)) collect(["webhooks", name], webhook);
  await Promise.all(
    urls.map(async ([path, url]) => {
      const objection = await dialler.objectionTo(url);
      if (objection) complain(path, `cannot be used: ${objection}`);
    }),
  );
}
