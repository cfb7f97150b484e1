import { type Api, route } from "./api.ts";
import { type Camel, snake } from "./casing.ts";
import { SandboxError } from "./errors.ts";
import { refuseUnknown, type Size, wireSize } from "./options.ts";
import type { Agent, BuildInfo, BuildOutput, CallOptions, PageOptions, Query, TemplateInfo, Wire } from "./types.ts";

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
  size?: Size;
  /** Gets the build's output as it comes. */
  onProgress?: (output: BuildOutput) => void;
  /** Whether to wait for the build, as is the default. An abort ends the wait, and not the build. */
  wait?: boolean;
}

function wireBuild({ image, template, steps, agent, startCommand, readyCommand, size, onProgress, wait, signal, ...rest }: BuildOptions): object {
  refuseUnknown(rest, "a build");
  const spec: Wire["BuildSpec"] = {
    from: image,
    from_template: template,
    steps: steps?.map((step) => (typeof step === "string" ? { run: step } : snake<Wire["Step"]>(step))),
    agent,
    start_cmd: startCommand,
    ready_cmd: readyCommand,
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

  /** Builds it again, as it was or with a whole new recipe. It stays usable meanwhile, and if the build fails. */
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
