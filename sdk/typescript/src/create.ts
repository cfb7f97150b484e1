import type { Api } from "./api.ts";
import { Link } from "./link.ts";
import { type CreateOptions, wireSpec } from "./options.ts";
import { wireRecipe } from "./recipe.ts";
import { buildFailure } from "./templates.ts";
import type { Wire } from "./types.ts";
import { checkSignal, ignore, sleep, tidy, until } from "./waiting.ts";

const pollMs = 250;

export async function awaitStart(link: Link, { onProgress, signal }: CreateOptions): Promise<void> {
  for (let said: string | undefined; link.info.status === "starting"; ) {
    const { progress } = link.info;
    if (progress && progress !== said) onProgress?.(progress);
    said = progress;
    await sleep(pollMs, signal);
    await link.api.patiently(() => link.load("GET", "", { signal }), signal);
  }
  if (link.info.status === "failed") throw buildFailure(link.info.lastError ?? "the sandbox failed to start");
}

/** Creates a sandbox and waits until it has started. One that fails to is deleted, and so is one whose wait is aborted, unless it has a key. */
export async function create(api: Api, options: CreateOptions): Promise<Link> {
  const json = wireSpec(options);
  const { build, onProgress = ignore, signal } = options;
  if (build !== undefined) json.build_spec = await wireRecipe(api, build, { onUpload: onProgress, signal });
  checkSignal(signal);
  // It does not take the signal: the answer is needed to delete what was made.
  const asked = api
    .json<Wire["Sandbox"]>("POST", "/sandboxes", { json, headers: { prefer: "respond-async" }, safe: json.key !== undefined })
    .then((sandbox) => new Link(api, sandbox));
  try {
    const link = await until(asked, signal);
    await awaitStart(link, options);
    return Object.assign(link, { previewAccess: json.preview_access });
  } catch (error) {
    // Another caller may have been given it by its key.
    await tidy(asked.then((link) => (json.key === undefined || link.info.status === "failed") && api.json("DELETE", link.path, { safe: true })));
    throw error;
  }
}
