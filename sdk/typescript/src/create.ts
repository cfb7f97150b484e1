import type { Api } from "./api.ts";
import { readJson } from "./http.ts";
import { Link } from "./link.ts";
import { type CreateOptions, wireSpec } from "./options.ts";
import { buildFailure } from "./templates.ts";
import type { Wire } from "./types.ts";
import { checkSignal, sleep, tidy, until } from "./waiting.ts";

const pollMs = 250;

async function awaitStart(link: Link, { onProgress, signal }: CreateOptions): Promise<void> {
  for (let said: string | undefined; link.info.status === "starting"; ) {
    const { progress } = link.info;
    if (progress && progress !== said) onProgress?.(progress);
    said = progress;
    await sleep(pollMs, signal);
    await link.api.patiently(() => link.load("GET", "", { signal }), signal);
  }
  if (link.info.status === "failed") throw buildFailure(link.info.lastError ?? "the sandbox failed to start");
}

/** Creates a sandbox and waits until it has started. One that fails to, or whose wait is aborted, is deleted. */
export async function create(api: Api, options: CreateOptions): Promise<Link> {
  const json = wireSpec(options);
  checkSignal(options.signal);
  // It does not take the signal: the answer is needed to delete what was made.
  const asked = api.send("POST", "/sandboxes", { json, headers: { prefer: "respond-async" }, safe: json.key !== undefined }, async (reply) => ({
    link: new Link(api, await readJson<Wire["Sandbox"]>(reply)),
    existed: reply.status === 200,
  }));
  try {
    const { link } = await until(asked, options.signal);
    await awaitStart(link, options);
    return Object.assign(link, { previewAccess: json.preview_access });
  } catch (error) {
    await tidy(asked.then(({ link, existed }) => existed || api.json("DELETE", link.path, { safe: true })));
    throw error;
  }
}
