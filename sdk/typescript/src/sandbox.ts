import { randomUUID } from "node:crypto";
import { type Api, route } from "./api.ts";
import { camel, snake } from "./casing.ts";
import { collect } from "./data.ts";
import { hasCode, orMissing } from "./errors.ts";
import { Files } from "./files.ts";
import { type AgentRun, type CommandRun, findJob, type Prompt, type RunOptions, startAgent, startCommand } from "./jobs.ts";
import { Link, Part } from "./link.ts";
import { Native } from "./native.ts";
import { Network } from "./network.ts";
import { idOf, refuseUnknown, type Settings, type Size, seconds, wireSettings, wireSize } from "./options.ts";
import { Ports, type Preview, type PreviewOptions } from "./ports.ts";
import { type Command, type CommandResult, type FollowOptions, type Output, type Process, Processes, type StartOptions, startProcess } from "./process.ts";
import { Run } from "./run.ts";
import { Runs } from "./runs.ts";
import { Bindings } from "./secrets.ts";
import { type BuildOptions, Templates } from "./templates.ts";
import { openTerminal, type Terminal, type TerminalOptions } from "./terminal.ts";
import { Tries } from "./tries.ts";
import type {
  Answer,
  CallOptions,
  Change,
  HistoryEvent,
  PageOptions,
  Query,
  RunEvent,
  RunInfo,
  SandboxInfo,
  SnapshotInfo,
  TemplateInfo,
  Usage,
  Wire,
} from "./types.ts";
import { held, ignore } from "./waiting.ts";

export interface ForkOptions extends CallOptions {
  /** The name of a single copy. Several are named `NAME-1`, `NAME-2` and so on. */
  name?: string;
  /** Let an agent's run that is in the source go on in the copy. */
  keepRun?: boolean;
}

export interface SnapshotOptions extends CallOptions {
  /** In an update, an empty string takes the name away. */
  name?: string;
  /** From now. The default, or null, is never. */
  expiresInMs?: number | null;
}

export interface ChangesOptions extends CallOptions {
  /** A snapshot to compare with. The default is the moment when the sandbox was created or forked. */
  since?: string | { id: string };
  /** Compare with the commit that was brought into its repository instead, also in a fork. */
  fromStart?: boolean;
  /** Also compare the files that git ignores. */
  ignored?: boolean;
  /** The default is the working directory. */
  path?: string;
  /** Patterns such as `node_modules` or `*.log`. */
  exclude?: readonly string[];
}

async function forkAt(api: Api, path: string, count: number, { name, keepRun, signal, ...rest }: ForkOptions): Promise<Link[]> {
  refuseUnknown(rest, "fork");
  const forks = await api.json<Wire["Sandbox"][]>("POST", `${path}/fork`, { json: { count, name, keep_run: keepRun }, signal });
  return forks.map((fork) => new Link(api, fork));
}

const first = ([link]: Link[]): Link => link as Link;
const settle = (links: Link[]): Sandbox[] => links.map((link) => new Sandbox(link));

function wireSnapshot({ name, expiresInMs, signal: _, ...rest }: SnapshotOptions): object {
  refuseUnknown(rest, "snapshot");
  return { name, expires_in_seconds: seconds("expiresInMs", expiresInMs) };
}

/** All that can be done with a sandbox, even one that is still on its way. `await using` deletes it. */
export class SandboxHandle extends Part implements AsyncDisposable {
  readonly files: Files;
  readonly processes: Processes;
  readonly runs: Runs;
  readonly tries: Tries;
  readonly ports: Ports;
  readonly network: Network;
  readonly secrets: Bindings;
  readonly native: Native;

  /** @internal */
  constructor(link: Promise<Link>) {
    super(held(link));
    this.files = new Files(link);
    this.processes = new Processes(link);
    this.runs = new Runs(link);
    this.tries = new Tries(link);
    this.ports = new Ports(link);
    this.network = new Network(link);
    this.secrets = new Bindings(link);
    this.native = new Native(link);
  }

  /** Runs a command, which takes all that it started with it when it ends. An abort stops it. */
  run(command: Command, options?: RunOptions): CommandRun;
  /** Gives the agent a prompt. A run that does not succeed is an error. An abort cancels it. */
  run(prompt: Prompt, options?: CallOptions): AgentRun;
  run(work: Command | Prompt, options: RunOptions = {}): CommandRun | AgentRun {
    if (typeof work !== "object" || work === null || Array.isArray(work)) {
      return new Run(startCommand(held(this.link(options.signal)), work as Command, options), options.signal);
    }
    const request = { ...(work as Prompt), ...options };
    return new Run(startAgent(this.link(request.signal), request), request.signal);
  }

  /** Finds a command or an agent's run by its id, from any program. An abort stops it. */
  attach<Kind extends "command" | "agent" = "command" | "agent">(id: string, options?: FollowOptions): Attached[Kind];
  attach(id: string, { offset, signal }: FollowOptions = {}): unknown {
    return new Run<Output | RunEvent, CommandResult | RunInfo>(findJob(this.link(), id, offset), signal);
  }

  /** Starts a process, such as a server, and leaves it running. */
  async start(command: Command, options: StartOptions = {}): Promise<Process> {
    return startProcess(await this.link(options.signal), "start", command, options);
  }

  async terminal(options: TerminalOptions = {}): Promise<Terminal> {
    return openTerminal(await this.link(options.signal), options);
  }

  /** Publishes a port, and returns how to reach it. */
  preview(port: number, options: PreviewOptions = {}): Promise<Preview> {
    return this.ports.publish(port, options);
  }

  /** Gets its present state, without waking it. */
  async refresh({ signal }: CallOptions = {}): Promise<SandboxInfo> {
    return (await this.link(signal)).load("GET", "", { signal });
  }

  async update(settings: Settings): Promise<SandboxInfo> {
    const { signal, previewAccess } = settings;
    await this.call("PATCH", "", { json: wireSettings("update", settings), signal });
    if (previewAccess) (await this.link()).previewAccess = previewAccess;
    return this.refresh({ signal });
  }

  /** Pauses it, unless it is paused already. */
  async pause({ signal }: CallOptions = {}): Promise<void> {
    await this.call("POST", "/pause", { signal }).catch(async (error) => {
      if (!hasCode(error, "conflict") || (await this.refresh({ signal })).status !== "paused") throw error;
    });
    const link = await this.link();
    link.info = { ...link.info, status: "paused" };
  }

  /** Resumes it, unless it is active already. */
  async resume({ signal }: CallOptions = {}): Promise<void> {
    await (await this.link(signal)).activate(signal);
  }

  /** Boots it from its disk, perhaps with another size. Its files stay and its memory goes. */
  async restart({ size, signal }: CallOptions & { size?: Size } = {}): Promise<void> {
    await (await this.link(signal)).load("POST", "/restart", { json: wireSize(size), signal });
  }

  /** Takes its memory and disk back to a snapshot's. */
  async rollback(snapshot: string | { id: string }, { signal }: CallOptions = {}): Promise<void> {
    await (await this.link(signal)).load("POST", "/rollback", { json: { snapshot_id: idOf("rollback's argument", snapshot) }, signal });
  }

  /** Lets a restricted API key, by its name or its id, use this sandbox. */
  async share(key: string, { signal }: CallOptions = {}): Promise<void> {
    await this.call("POST", "/shares", { json: { key }, signal, safe: true });
  }

  /** Takes this sandbox and all its forks from a restricted API key. */
  async unshare(key: string, { signal }: CallOptions = {}): Promise<void> {
    await this.call("DELETE", route`/shares/${key}`, { signal });
  }

  async snapshot(options: SnapshotOptions = {}): Promise<Snapshot> {
    const { signal } = options;
    const { api, path } = await this.link(signal);
    const json = { ...wireSnapshot(options), idempotency_key: randomUUID() };
    return new Snapshot(api, await api.json("POST", `${path}/snapshot`, { json, signal, safe: true }));
  }

  async snapshots(options: PageOptions = {}): Promise<Snapshot[]> {
    const { api, path } = await this.link(options.signal);
    return listSnapshots(api, path, options);
  }

  async #fork(count: number, options: ForkOptions): Promise<Link[]> {
    const { api, path, previewAccess } = await this.link(options.signal);
    return (await forkAt(api, path, count, options)).map((link) => Object.assign(link, { previewAccess }));
  }

  /** Copies it as it is now, with its memory and processes. */
  fork(options: ForkOptions = {}): PendingSandbox {
    return pending(this.#fork(1, options).then(first));
  }

  /** Makes several copies of one moment: all of them, or none. */
  async forkMany(count: number, options: ForkOptions = {}): Promise<Sandbox[]> {
    return settle(await this.#fork(count, options));
  }

  /** Deletes the other attempts of the try that made this sandbox, and returns their records. */
  async keep({ signal }: CallOptions = {}): Promise<SandboxInfo[]> {
    return (await this.call<Answer<"keepAttempt">>("POST", "/keep", { signal })).deleted;
  }

  /** Makes a git checkout that is already in the sandbox its repository, and so its working directory. */
  async adoptRepo(path: string, { signal }: CallOptions = {}): Promise<SandboxInfo> {
    const link = await this.link(signal);
    return link.load("PUT", "/repo", { json: { path: link.resolve(path) }, signal });
  }

  async #changes(format: string, { since, fromStart, ignored, path = ".", exclude, signal, ...rest }: ChangesOptions): Promise<Buffer> {
    refuseUnknown(rest, "changes");
    const link = await this.link(signal);
    const snapshotId = since === undefined ? undefined : idOf("since", since);
    const query = { format, path: link.resolve(path), exclude, ignored, from_start: fromStart, snapshot_id: snapshotId };
    return link.api.send("GET", `${link.path}/changes`, { query, signal }, (reply) => collect(reply.body));
  }

  /** Lists the files that were added, changed or removed. */
  async changes(options: ChangesOptions = {}): Promise<Change[]> {
    return camel<Answer<"listChanges">>(JSON.parse((await this.#changes("json", options)).toString()));
  }

  /** Returns the same as a patch for `git apply`. It is bytes, because files need not be UTF-8. */
  patch(options: ChangesOptions = {}): Promise<Uint8Array> {
    return this.#changes("patch", options);
  }

  /** Lists what has happened to it, newest first. */
  events({ signal, ...query }: Query<"listSandboxEvents"> & CallOptions = {}): Promise<HistoryEvent[]> {
    return this.call<Wire["Event"][]>("GET", "/events", { query: snake<object>(query), signal });
  }

  usage({ signal }: CallOptions = {}): Promise<Usage> {
    return this.call<Answer<"getUsage">>("GET", "/usage", { signal });
  }

  /** Deletes it, unless it is gone already. Its snapshots and forks stay. */
  async delete({ signal }: CallOptions = {}): Promise<void> {
    await this.call("DELETE", "", { signal, safe: true }).catch(orMissing);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.link().then(() => this.delete(), ignore);
  }
}

interface Attached {
  command: CommandRun;
  agent: AgentRun;
}

export class Sandbox extends SandboxHandle {
  readonly id: string;
  readonly #link: Link;

  /** @internal */
  constructor(link: Link) {
    super(Promise.resolve(link));
    this.id = link.info.id;
    this.#link = link;
  }

  /** As it was when last seen. `refresh` asks the server. */
  get info(): SandboxInfo {
    return this.#link.info;
  }

  toJSON(): SandboxInfo {
    return this.info;
  }
}

/** A sandbox on its way. Await it, or use it at once: each call then waits for it, and fails if it did. */
export type PendingSandbox = SandboxHandle & Promise<Sandbox>;

export function pending(link: Promise<Link>): PendingSandbox {
  const sandbox = held(link.then((link) => new Sandbox(link)));
  return Object.assign(new SandboxHandle(link), {
    // biome-ignore lint/suspicious/noThenProperty: it is meant to be awaited
    then: sandbox.then.bind(sandbox),
    catch: sandbox.catch.bind(sandbox),
    finally: sandbox.finally.bind(sandbox),
    [Symbol.toStringTag]: "PendingSandbox",
  });
}

/** A kept moment of a sandbox: its memory and its disk. */
export class Snapshot {
  readonly id: string;
  info: SnapshotInfo;
  readonly #api: Api;
  readonly #path: string;

  /** @internal */
  constructor(api: Api, snapshot: Wire["Snapshot"]) {
    this.id = snapshot.id;
    this.info = camel(snapshot);
    this.#api = api;
    this.#path = route`/snapshots/${snapshot.id}`;
  }

  /** Makes a sandbox from it. To give that other settings, use `createSandbox({ from })`. */
  fork(options: ForkOptions = {}): PendingSandbox {
    return pending(forkAt(this.#api, this.#path, 1, options).then(first));
  }

  /** Makes several: all of them, or none. */
  async forkMany(count: number, options: ForkOptions = {}): Promise<Sandbox[]> {
    return settle(await forkAt(this.#api, this.#path, count, options));
  }

  /** Builds a template that has its files. Its processes do not go along, so give a `startCommand` for what should run. */
  makeTemplate(name: string, options: BuildOptions = {}): Promise<TemplateInfo> {
    return new Templates(this.#api).create(name, { ...options, from: this });
  }

  async update(options: SnapshotOptions): Promise<SnapshotInfo> {
    this.info = await this.#api.camel<Wire["Snapshot"]>("PATCH", this.#path, { json: wireSnapshot(options), signal: options.signal });
    return this.info;
  }

  /** Deletes it, unless it is gone already. Its forks stay. */
  async delete({ signal }: CallOptions = {}): Promise<void> {
    await this.#api.json("DELETE", this.#path, { signal, safe: true }).catch(orMissing);
  }
}

export async function listSnapshots(api: Api, under: string, { signal, ...query }: PageOptions): Promise<Snapshot[]> {
  const all = await api.json<Wire["Snapshot"][]>("GET", `${under}/snapshots`, { query, signal });
  return all.map((snapshot) => new Snapshot(api, snapshot));
}
