import { randomUUID } from "node:crypto";
import { route } from "./api.ts";
import { camel } from "./casing.ts";
import { type Body, slices, toBody } from "./data.ts";
import { hasCode, invalid, SandboxError } from "./errors.ts";
import { type Link, Part } from "./link.ts";
import { defined, refuseUnknown, seconds } from "./options.ts";
import type { Answer, CallOptions, Data, ProcessInfo, Wire } from "./types.ts";
import { ignore } from "./waiting.ts";

/** A line for `/bin/sh -c`, or a program and its arguments. */
export type Command = string | readonly string[];

export interface CommandOptions extends CallOptions {
  cwd?: string;
  env?: Record<string, string | undefined>;
  user?: string;
  /** Then it is killed, and exits with 124. The default is none. */
  timeoutMs?: number;
}

export interface StartOptions extends CommandOptions {
  /** Unique among the live ones. */
  name?: string;
  /** Keep its stdin open, for `write`. */
  stdin?: boolean;
  restart?: ProcessInfo["restart"];
  /** Return only once something listens on the port. The default wait is a minute. */
  ready?: { port: number; timeoutMs?: number };
}

export interface Output {
  stream: "stdout" | "stderr";
  text: string;
  /** The exact bytes, even where they are not UTF-8. */
  readonly bytes: Uint8Array;
  offset: number;
  /** The `offset` to pass to go on after this. */
  nextOffset: number;
  /** How much before this is no longer kept. */
  droppedBytes: number;
}

export interface CommandResult {
  id: string;
  exitCode: number;
  stdout: string;
  stderr: string;
  timedOut: boolean;
  oomKilled: boolean;
  /** The oldest output is missing: about the newest 32 MiB is kept. */
  truncated: boolean;
}

export interface FollowOptions extends CallOptions {
  /** Where to begin. A negative one counts back from the end. */
  offset?: number;
}

const keptBytes = 32 << 20;
const stdinBytes = 256 << 10;

const outputOf = (entry: Wire["LogEntry"]): Output => ({
  stream: entry.stream ?? "stdout",
  text: entry.text ?? "",
  get bytes() {
    return entry.base64 ? Buffer.from(entry.base64, "base64") : Buffer.from(entry.text ?? "");
  },
  offset: entry.offset,
  nextOffset: entry.next_offset,
  droppedBytes: entry.dropped_bytes ?? 0,
});

/** A durable process. It needs no connection, and lasts through pauses and restarts of the server. */
export class Process {
  readonly id: string;
  /** As it was when last seen. */
  info: ProcessInfo;
  readonly #link: Link;
  readonly #path: string;
  #writing: Promise<unknown> = Promise.resolve();

  /** @internal */
  constructor(link: Link, process: Wire["Process"]) {
    this.id = process.id;
    this.info = camel(process);
    this.#link = link;
    this.#path = link.path + route`/processes/${process.id}`;
  }

  async refresh({ signal }: CallOptions = {}): Promise<ProcessInfo> {
    this.info = await this.#link.api.camel<Wire["Process"]>("GET", this.#path, { signal });
    return this.info;
  }

  /** Yields its output until it ends, or with `follow: false`, what there is so far. */
  async *logs({ offset, follow = true, signal }: FollowOptions & { follow?: boolean } = {}): AsyncGenerator<Output> {
    const { api } = this.#link;
    const path = `${this.#path}/logs`;
    while (!follow) {
      const page = await api.json<Answer<"readLog">>("GET", path, { query: { offset }, signal });
      yield* page.entries.map(outputOf);
      if (!page.has_more) return;
      offset = page.next_offset;
    }
    for await (const entry of api.follow<Wire["LogEntry"]>(path, { query: { offset }, signal })) {
      if (entry.process) this.info = camel(entry.process);
      if (entry.finished) return;
      yield outputOf(entry);
    }
  }

  /** Waits for its end. An exit code other than 0 is a result, not an error. */
  async wait({ signal }: CallOptions = {}): Promise<CommandResult> {
    const kept: Output[] = [];
    const span = (from: number) => (kept.at(-1)?.nextOffset ?? 0) - (kept[from]?.offset ?? 0);
    let truncated = false;
    for await (const output of this.logs({ signal })) {
      kept.push(output);
      if (span(0) > 2 * keptBytes) {
        const first = kept.findIndex((_, index) => span(index) <= keptBytes);
        kept.splice(0, first);
      }
      truncated ||= output.droppedBytes > 0 || kept[0]?.offset !== 0;
    }
    const text = (stream: string) => kept.reduce((all, output) => (output.stream === stream ? all + output.text : all), "");
    const { timedOut = false, oomKilled = false } = this.info;
    return { id: this.id, exitCode: this.exitCode(), stdout: text("stdout"), stderr: text("stderr"), timedOut, oomKilled, truncated };
  }

  /** @internal Of a process that has ended. One that was lost has none, and that is an error. */
  exitCode(): number {
    if (this.info.exitCode === undefined) throw new SandboxError("sandbox_interrupted", `the process was lost: ${this.info.reason}`);
    return this.info.exitCode;
  }

  /** Writes to its stdin, in the order of the calls, and waits while the process does not read. */
  async write(data: Data, options: CallOptions = {}): Promise<void> {
    return this.feed(toBody(data), options.signal);
  }

  /** @internal */
  feed(body: Body, signal?: AbortSignal): Promise<void> {
    return this.#inTurn(async () => {
      for await (const slice of slices(body, stdinBytes)) {
        for (;;) {
          try {
            await this.#input(slice, false, signal);
            break;
          } catch (error) {
            if (!hasCode(error, "conflict")) throw error;
            // Nothing was written. If stdin is only full, and not closed, it still takes nothing.
            await this.#input(new Uint8Array(), false, signal);
          }
        }
      }
    });
  }

  closeStdin({ signal }: CallOptions = {}): Promise<void> {
    return this.#inTurn(() => this.#input(new Uint8Array(), true, signal));
  }

  #input(body: Uint8Array, close: boolean, signal?: AbortSignal): Promise<void> {
    return this.#link.api.json("POST", `${this.#path}/stdin`, { body, query: { close }, signal });
  }

  #inTurn(write: () => Promise<void>): Promise<void> {
    const written = this.#writing.then(write);
    this.#writing = written.catch(ignore);
    return written;
  }

  /** Signals its process group. If it ends, its restart policy applies. */
  kill(name = "SIGTERM", { signal }: CallOptions = {}): Promise<void> {
    return this.#link.api.json("POST", `${this.#path}/signal`, { json: { name }, signal });
  }

  /** Kills it and all that it started, for good, and keeps its log. */
  async stop({ signal }: CallOptions = {}): Promise<void> {
    this.info = await this.#link.api.camel<Wire["Process"]>("POST", `${this.#path}/stop`, { signal, safe: true });
  }

  /** Stops it, and deletes it with its log. */
  remove({ signal }: CallOptions = {}): Promise<void> {
    return this.#link.api.json("DELETE", this.#path, { signal });
  }
}

export async function findProcess(link: Link, ref: string, signal?: AbortSignal): Promise<Process> {
  return new Process(link, await link.api.json("GET", link.path + route`/processes/${ref}`, { signal }));
}

function wireCommand(command: Command): { command: string; args?: string[] } {
  if (typeof command === "string") return { command };
  if (!Array.isArray(command) || command.length === 0) throw invalid('a command is a string, or an array such as ["ls", "-la"]');
  // Without arguments the API would read the program's name as a line of shell.
  return command.length > 1 ? { command: command[0], args: command.slice(1) } : { command: "/bin/sh", args: ["-c", 'exec "$0"', command[0]] };
}

export async function startProcess(link: Link, where: string, command: Command, options: StartOptions): Promise<Process> {
  const { name, cwd, env, user, timeoutMs, stdin = false, restart, ready, signal, ...rest } = options;
  refuseUnknown(rest, where);
  const json = {
    ...wireCommand(command),
    name: name ?? `sdk-${randomUUID()}`,
    working_dir: cwd === undefined ? link.info.workingDir : link.resolve(cwd),
    env: defined("env", env),
    user,
    timeout_s: seconds("timeoutMs", timeoutMs),
    stdin,
    restart,
    ready: ready && { port: ready.port, timeout_seconds: seconds("ready.timeoutMs", ready.timeoutMs) },
  };
  try {
    return new Process(link, await link.api.json("POST", `${link.path}/processes`, { json, signal }));
  } catch (error) {
    // A process with our own random name proves that the call took effect. The lack of one proves nothing, since it may be on its way.
    if (!hasCode(error, "outcome_unknown") || name !== undefined || ready) throw error;
    return link.api.patiently(() => findProcess(link, json.name, signal), signal).catch(() => Promise.reject(error));
  }
}

/** A sandbox's processes and terminals. Looking at them never wakes it. */
export class Processes extends Part {
  /** Finds one by its id, or by its name: the live one, else the newest. */
  async get(idOrName: string, { signal }: CallOptions = {}): Promise<Process> {
    return findProcess(await this.link(signal), idOrName, signal);
  }

  async list({ signal }: CallOptions = {}): Promise<Process[]> {
    const link = await this.link(signal);
    const all = await link.api.json<Wire["Process"][]>("GET", `${link.path}/processes`, { signal });
    return all.map((process) => new Process(link, process));
  }
}
