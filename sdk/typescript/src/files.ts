import { collect, toBody } from "./data.ts";
import { invalid, orMissing, SandboxError } from "./errors.ts";
import { type Reply, readJson, toStream } from "./http.ts";
import { Part } from "./link.ts";
import { refuseUnknown } from "./options.ts";
import type { CallOptions, Data, Wire } from "./types.ts";

export interface FileInfo {
  name: string;
  isDir: boolean;
  size: number;
  mode: number;
  modified: Date;
  /** Set for a link, which is otherwise described as what it leads to. */
  symlinkTarget?: string;
}

const describe = (entry: Wire["Entry"]): FileInfo => ({
  name: entry.name,
  isDir: entry.is_dir,
  size: entry.size,
  mode: Number.parseInt(entry.mode, 8),
  modified: new Date(entry.modified_unix * 1000),
  symlinkTarget: entry.symlink_target,
});

/** A sandbox's files. Relative paths start at its working directory, and a paused sandbox is resumed. */
export class Files extends Part {
  async #get<T>(path: string, format: string, { signal }: CallOptions, read: (reply: Reply) => T | Promise<T>): Promise<T> {
    const link = await this.link(signal);
    return link.data("GET", "/files", { query: { path: link.resolve(path), format }, signal }, read);
  }

  read(path: string, options: CallOptions = {}): Promise<Uint8Array> {
    return this.#get(path, "raw", options, (reply) => collect(reply.body));
  }

  readText(path: string, options: CallOptions = {}): Promise<string> {
    return this.#get(path, "raw", options, async (reply) => (await collect(reply.body)).toString());
  }

  /** Reads a file of any size. Read the stream to its end, or cancel it. */
  readStream(path: string, options: CallOptions = {}): Promise<ReadableStream<Uint8Array>> {
    return this.#get(path, "raw", options, toStream);
  }

  /** Reads a directory as a zip archive. */
  zip(path: string, options: CallOptions = {}): Promise<ReadableStream<Uint8Array>> {
    return this.#get(path, "zip", options, toStream);
  }

  /** Writes a file, whole or not at all, and makes its parents. */
  async write(path: string, data: Data, { mode, signal, ...rest }: CallOptions & { mode?: number } = {}): Promise<void> {
    const body = toBody(data);
    refuseUnknown(rest, "files.write");
    if (mode !== undefined && !(Number.isInteger(mode) && mode >= 0 && mode <= 0o7777)) throw invalid(`mode must be a number such as 0o600, not ${mode}`);
    const link = await this.link(signal);
    await link.data("POST", "/files", { query: { path: link.resolve(path), mode: mode?.toString(8) }, body, signal }, readJson);
  }

  /** Lists one level of a directory. Past 10,000 entries it is `too_large`. */
  async list(path = ".", options: CallOptions = {}): Promise<FileInfo[]> {
    const { entries, truncated } = await this.#get(path, "json", options, readJson<Wire["Listing"]>);
    if (truncated) throw new SandboxError("too_large", `${JSON.stringify(path)} has over ${entries.length} entries; list it with a command, such as find`);
    return entries.map(describe);
  }

  async stat(path: string, options: CallOptions = {}): Promise<FileInfo> {
    return describe(await this.#get(path, "stat", options, readJson<Wire["Entry"]>));
  }

  async exists(path: string, options: CallOptions = {}): Promise<boolean> {
    if (await this.stat(path, options).catch(orMissing)) return true;
    // A deleted sandbox is not a missing file.
    await this.call("GET", "", options);
    return false;
  }

  async remove(path: string, { recursive, signal }: CallOptions & { recursive?: boolean } = {}): Promise<void> {
    const link = await this.link(signal);
    await link.data("DELETE", "/files", { query: { path: link.resolve(path), recursive }, signal }, readJson);
  }
}
