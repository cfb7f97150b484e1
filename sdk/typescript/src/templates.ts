import { type Api, route } from "./api.ts";
import { snake } from "./casing.ts";
import { hasCode, orMissing, SandboxError } from "./errors.ts";
import { type Reply, readJson } from "./http.ts";
import { type LogOptions, newestRows } from "./network.ts";
import { type Settings, type Size, wireNetwork, wireSize } from "./options.ts";
import { type Recipe, wireRecipe } from "./recipe.ts";
import type { Answer, BuildInfo, BuildOutput, CallOptions, NetworkEvent, PageOptions, Query, TemplateInfo, Wire } from "./types.ts";

export interface BuildOptions extends Recipe, CallOptions {
  /** All that the steps and the start command may reach. Its sandboxes start with these rules, unless they are given their own. */
  egress?: Settings["egress"];
  /** In place of `egress`; `{}` is open. With neither, it keeps the rules that it has, or takes its parent's. */
  network?: Settings["network"];
  size?: Size;
  /** Run every step, even those whose result is in the cache. */
  noCache?: boolean;
  /** Gets the build's output as it comes. */
  onProgress?: (output: BuildOutput) => void;
  /** Whether to wait for the build, as is the default. An abort ends the wait, and not the build. */
  wait?: boolean;
}

async function wireBuild(api: Api, options: BuildOptions): Promise<object> {
  const { egress, network, size, noCache, onProgress, wait, signal, ...recipe } = options;
  const rules = wireNetwork(egress, network);
  const request = { ...wireSize(size), no_cache: noCache };
  const onUpload = (news: string) => onProgress?.({ timestamp: new Date().toISOString(), stream: "system", text: `${news}\n` });
  const spec = { ...(await wireRecipe(api, recipe, { onUpload, signal })), network: rules };
  return { ...request, build_spec: Object.values(spec).some((value) => value !== undefined) ? spec : undefined };
}

/** What sandboxes start from. Each call takes a template's name or its id. */
export class Templates {
  readonly #api: Api;

  /** @internal */
  constructor(api: Api) {
    this.#api = api;
  }

  /** Builds a new template. If one has this name, recipe and size it is returned, and if one has only the name, that is a `conflict`. */
  async create(name: string, options: BuildOptions): Promise<TemplateInfo> {
    return this.#create(name, await wireBuild(this.#api, options), options);
  }

  /** Builds it again: with a whole new recipe, with other rules, or as it was and without the cache. It stays usable meanwhile, and if the build fails. */
  async rebuild(name: string, options: BuildOptions = {}): Promise<TemplateInfo> {
    return this.#rebuild(name, await wireBuild(this.#api, options), options);
  }

  /** Makes a template match a recipe: it is created, built again, or returned as it is. */
  async build(name: string, options: BuildOptions): Promise<TemplateInfo> {
    const request = await wireBuild(this.#api, options);
    try {
      return await this.#create(name, request, options);
    } catch (error) {
      // Only a refusal has a status. A failed build has none.
      if (!hasCode(error, "conflict") || !error.status) throw error;
      const existing = await this.get(name, options).catch(orMissing);
      if (existing?.owner !== "team") throw error;
      return this.#rebuild(existing.id, request, options);
    }
  }

  async #create(name: string, request: object, options: BuildOptions): Promise<TemplateInfo> {
    const { signal } = options;
    const read = async (reply: Reply) => ({ existed: reply.status === 200, template: await readJson<Wire["Template"]>(reply) });
    const { existed, template } = await this.#api.send("POST", "/templates", { json: { name, ...request }, signal }, read);
    const { id, build_id: build = "latest" } = template;
    // The log of a build that ended long ago is no progress.
    if (existed && (await this.#findBuild(id, build, signal)).status === "ready") return this.get(id, { signal });
    return this.#finish(id, build, options);
  }

  async #rebuild(name: string, json: object, options: BuildOptions): Promise<TemplateInfo> {
    const build = await this.#api.json<Wire["Build"]>("POST", route`/templates/${name}/builds`, { json, signal: options.signal });
    return this.#finish(build.template_id, build.id, options);
  }

  #findBuild(name: string, build: string, signal?: AbortSignal): Promise<Wire["Build"]> {
    return this.#api.json("GET", route`/templates/${name}/builds/${build}`, { signal });
  }

  async #finish(id: string, build: string, { wait = true, onProgress, signal }: BuildOptions): Promise<TemplateInfo> {
    if (wait) {
      for await (const output of this.logs(id, { build, signal })) onProgress?.(output);
      const { status, error_message } = await this.#findBuild(id, build, signal);
      if (status !== "ready") throw buildFailure(error_message ?? `the build is ${status}`);
    }
    return this.get(id, { signal });
  }

  /** Yields a build's output, by default the latest's, from its start to its end. */
  async *logs(name: string, { build = "latest", signal }: CallOptions & { build?: string } = {}): AsyncGenerator<BuildOutput> {
    const { id } = await this.#findBuild(name, build, signal);
    for await (const output of this.#api.follow<Wire["BuildOutput"]>(route`/templates/${name}/builds/${id}/logs`, { signal })) {
      yield output;
      if (output.finished) return;
    }
  }

  /** Returns the newest rows of a build's network log, by default the latest build's, newest first: 200, or `limit`. */
  async networkLog(name: string, { build = "latest", ...filter }: LogOptions & { build?: string } = {}): Promise<NetworkEvent[]> {
    const { signal } = filter;
    const { id } = await this.#findBuild(name, build, signal);
    return newestRows(filter, (query) => this.#api.camel<Answer<"networkLog">>("GET", route`/templates/${name}/builds/${id}/network`, { query, signal }));
  }

  async get(name: string, { signal }: CallOptions = {}): Promise<TemplateInfo> {
    return this.#api.camel<Wire["Template"]>("GET", route`/templates/${name}`, { signal });
  }

  list({ signal, ...query }: Query<"listTemplates"> & CallOptions = {}): Promise<TemplateInfo[]> {
    return this.#api.camel<Wire["Template"][]>("GET", "/templates", { query: snake<object>(query), signal });
  }

  async builds(name: string, { signal, ...query }: PageOptions = {}): Promise<BuildInfo[]> {
    return this.#api.camel<Wire["Build"][]>("GET", route`/templates/${name}/builds`, { query, signal });
  }

  /** Cancels its latest build, unless that has ended. */
  async cancel(name: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#api.json("DELETE", route`/templates/${name}/builds/latest`, { signal });
  }

  async delete(name: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#api.json("DELETE", route`/templates/${name}`, { signal });
  }
}

/** The error for a message of the form `<code>: <detail>`, or for one that has no code. */
export function buildFailure(message: string): SandboxError {
  return new SandboxError(/^([a-z]+(?:_[a-z]+)+|cancelled): /.exec(message)?.[1] ?? "build_failed", message);
}
