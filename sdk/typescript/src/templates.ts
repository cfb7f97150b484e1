import { type Api, route } from "./api.ts";
import { type Camel, snake } from "./casing.ts";
import { SandboxError } from "./errors.ts";
import { type LogOptions, newestRows } from "./network.ts";
import { refuseUnknown, type Settings, type Size, wireNetwork, wireSize } from "./options.ts";
import type { Agent, Answer, BuildInfo, BuildOutput, CallOptions, NetworkEvent, PageOptions, Query, TemplateInfo, Wire } from "./types.ts";

export interface BuildOptions extends CallOptions {
  /** The OCI image to start from. */
  image?: string;
  /** Or the template. */
  template?: string;
  /** A string is a script to run. */
  steps?: (string | Camel<Wire["Step"]>)[];
  agent?: Agent;
  /** Left running in every sandbox. */
  startCommand?: string;
  /** Tried until it exits with 0, before the snapshot is taken. */
  readyCommand?: string;
  /** All that the steps and the start command may reach. Its sandboxes start with these rules, unless they are given their own. */
  egress?: Settings["egress"];
  /** In place of `egress`; `{}` is open. With neither, it keeps the rules that it has, or takes its parent's. */
  network?: Settings["network"];
  size?: Size;
  /** Gets the build's output as it comes. */
  onProgress?: (output: BuildOutput) => void;
  /** Whether to wait for the build, as is the default. An abort ends the wait, and not the build. */
  wait?: boolean;
}

function wireBuild(options: BuildOptions): object {
  const { image, template, steps, agent, startCommand, readyCommand, egress, network, size, onProgress, wait, signal, ...rest } = options;
  refuseUnknown(rest, "a build");
  const spec: Wire["BuildSpec"] = {
    from: image,
    from_template: template,
    steps: steps?.map((step) => (typeof step === "string" ? { run: step } : snake<Wire["Step"]>(step))),
    agent,
    start_cmd: startCommand,
    ready_cmd: readyCommand,
    network: wireNetwork(egress, network),
  };
  return { ...wireSize(size), build_spec: Object.values(spec).some((value) => value !== undefined) ? spec : undefined };
}

/** What sandboxes start from. Each call takes a template's name or its id. */
export class Templates {
  readonly #api: Api;

  /** @internal */
  constructor(api: Api) {
    this.#api = api;
  }

  async create(name: string, options: BuildOptions): Promise<TemplateInfo> {
    const template = await this.#api.json<Wire["Template"]>("POST", "/templates", { json: { name, ...wireBuild(options) }, signal: options.signal });
    return this.#finish(template.id, template.build_id ?? "latest", options);
  }

  /** Builds it again, as it was, with other rules or with a whole new recipe. It stays usable meanwhile, and if the build fails. */
  async rebuild(name: string, options: BuildOptions = {}): Promise<TemplateInfo> {
    const build = await this.#api.json<Wire["Build"]>("POST", route`/templates/${name}/builds`, { json: wireBuild(options), signal: options.signal });
    return this.#finish(build.template_id, build.id, options);
  }

  async #finish(id: string, build: string, { wait = true, onProgress, signal }: BuildOptions): Promise<TemplateInfo> {
    if (wait) {
      for await (const output of this.logs(id, { build, signal })) onProgress?.(output);
      const { status, error_message } = await this.#api.json<Wire["Build"]>("GET", route`/templates/${id}/builds/${build}`, { signal });
      if (status !== "ready") throw buildFailure(error_message ?? `the build is ${status}`);
    }
    return this.get(id, { signal });
  }

  /** Yields a build's output, by default the latest's, from its start to its end. */
  async *logs(name: string, { build = "latest", signal }: CallOptions & { build?: string } = {}): AsyncGenerator<BuildOutput> {
    const { id } = await this.#api.json<Wire["Build"]>("GET", route`/templates/${name}/builds/${build}`, { signal });
    for await (const output of this.#api.follow<Wire["BuildOutput"]>(route`/templates/${name}/builds/${id}/logs`, { signal })) {
      yield output;
      if (output.finished) return;
    }
  }

  /** Returns the newest rows of a build's network log, by default the latest build's, newest first: 200, or `limit`. */
  async networkLog(name: string, { build = "latest", ...filter }: LogOptions & { build?: string } = {}): Promise<NetworkEvent[]> {
    const { signal } = filter;
    const { id } = await this.#api.json<Wire["Build"]>("GET", route`/templates/${name}/builds/${build}`, { signal });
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
