import { Api, route } from "./api.ts";
import { camel, snake } from "./casing.ts";
import { type ClientOptions, findConfig } from "./config.ts";
import { awaitStart, create } from "./create.ts";
import { Link } from "./link.ts";
import { Native } from "./native.ts";
import { type CreateOptions, defined, refuseUnknown } from "./options.ts";
import { listSnapshots, type PendingSandbox, pending, Sandbox, Snapshot } from "./sandbox.ts";
import { Secrets } from "./secrets.ts";
import { Templates } from "./templates.ts";
import { type CheckOptions, compare, TeamTries } from "./tries.ts";
import type { CallOptions, HistoryEvent, PageOptions, Query, Result, SandboxInfo, TeamInfo, Wire } from "./types.ts";
import { Webhooks } from "./webhooks.ts";

export interface ListOptions extends Omit<Query<"listSandboxes">, "status">, CallOptions {
  status?: SandboxInfo["status"] | SandboxInfo["status"][];
  /** Keep only those that have all these pairs. */
  metadata?: Record<string, string>;
}

async function connect(api: Api, id: string, { signal, ...rest }: CallOptions): Promise<Link> {
  refuseUnknown(rest, "connect");
  const link = new Link(api, await api.json("GET", route`/sandboxes/${id}`, { signal }));
  await awaitStart(link, { signal });
  await link.activate(signal);
  return link;
}

export class Sandboxes {
  readonly #api: Api;

  /** @internal */
  constructor(api: Api) {
    this.#api = api;
  }

  create(options: CreateOptions = {}): PendingSandbox {
    return pending(create(this.#api, options));
  }

  /** Finds a sandbox by its id or name, and resumes it if it is paused. */
  connect(id: string, options: CallOptions = {}): PendingSandbox {
    return pending(connect(this.#api, id, options));
  }

  /** Finds a sandbox by its id or name, without waking it. */
  async get(id: string, { signal }: CallOptions = {}): Promise<Sandbox> {
    return new Sandbox(new Link(this.#api, await this.#api.json("GET", route`/sandboxes/${id}`, { signal })));
  }

  /** Lists sandboxes, and wakes none. */
  async list({ status, metadata, q, sort, order, limit, offset, signal, ...rest }: ListOptions = {}): Promise<Sandbox[]> {
    // A filter that went missing would hand a clean-up loop every sandbox.
    refuseUnknown(rest, "list");
    const pairs = Object.entries(defined("metadata", metadata) ?? {}).map(([key, value]) => [`metadata.${key}`, value]);
    const query = { status, q, sort, order, limit, offset, ...Object.fromEntries(pairs) };
    const all = await this.#api.json<Wire["Sandbox"][]>("GET", "/sandboxes", { query, signal });
    return all.map((sandbox) => new Sandbox(new Link(this.#api, sandbox)));
  }

  /** Measures sandboxes in turn, and returns a row for each. One that is paused may be resumed for that, and is paused again. */
  compare(sandboxes: readonly (string | { id: string })[], options: CheckOptions = {}): Promise<Result[]> {
    return compare(this.#api, sandboxes, options);
  }
}

export class Snapshots {
  readonly #api: Api;

  /** @internal */
  constructor(api: Api) {
    this.#api = api;
  }

  /** Finds a snapshot by its id or name. */
  async get(id: string, { signal }: CallOptions = {}): Promise<Snapshot> {
    return new Snapshot(this.#api, await this.#api.json("GET", route`/snapshots/${id}`, { signal }));
  }

  list(options: PageOptions = {}): Promise<Snapshot[]> {
    return listSnapshots(this.#api, "", options);
  }
}

/** One server, as one key sees it. It holds nothing that needs closing. */
export class Emberbox {
  readonly sandboxes: Sandboxes;
  readonly snapshots: Snapshots;
  readonly tries: TeamTries;
  readonly templates: Templates;
  readonly secrets: Secrets;
  readonly webhooks: Webhooks;
  readonly native: Native;
  readonly #api: Api;

  constructor(options: ClientOptions = {}) {
    const [api, rest] = split(options);
    refuseUnknown(rest, "Emberbox");
    this.#api = api;
    this.sandboxes = new Sandboxes(api);
    this.snapshots = new Snapshots(api);
    this.tries = new TeamTries(api);
    this.templates = new Templates(api);
    this.secrets = new Secrets(api);
    this.webhooks = new Webhooks(api);
    this.native = new Native(api);
  }

  /** The key's team: its quota, and what it uses, disk included. */
  async team({ signal }: CallOptions = {}): Promise<TeamInfo> {
    const [own] = await this.#api.json<[Wire["Team"]]>("GET", "/teams", { signal });
    return camel(own);
  }

  /** Lists what has happened in the team, newest first. */
  events({ signal, ...query }: Query<"listActivity"> & CallOptions = {}): Promise<HistoryEvent[]> {
    return this.#api.camel<Wire["Event"][]>("GET", "/activity", { query: snake<object>(query), signal });
  }

  /** Yields the team's events as they come, from now or after the one with an id. */
  async *followEvents({ after, signal }: CallOptions & { after?: number } = {}): AsyncGenerator<HistoryEvent> {
    // With a fixed start, a reconnection before the first event misses none.
    after ??= (await this.events({ limit: 1, signal }))[0]?.id ?? 0;
    for await (const event of this.#api.follow<Wire["Event"]>("/events", { query: { after }, signal })) yield camel(event);
  }
}

function split<T extends ClientOptions>({ url, apiKey, maxRetries, reconnectMs, ...rest }: T): [Api, Omit<T, keyof ClientOptions>] {
  return [new Api(findConfig({ url, apiKey, maxRetries, reconnectMs })), rest];
}

/** Creates a sandbox, or with `key`, gets the one that has it. */
export function createSandbox(options: CreateOptions & ClientOptions = {}): PendingSandbox {
  return pending((async () => create(...split(options)))());
}

/** Finds a sandbox by its id or name, and resumes it if it is paused. */
export function connectSandbox(id: string, options: CallOptions & ClientOptions = {}): PendingSandbox {
  const find = async () => {
    const [api, rest] = split(options);
    return connect(api, id, rest);
  };
  return pending(find());
}

/** Lists sandboxes, and wakes none. */
export async function listSandboxes(options: ListOptions & ClientOptions = {}): Promise<Sandbox[]> {
  const [api, filter] = split(options);
  return new Sandboxes(api).list(filter);
}
