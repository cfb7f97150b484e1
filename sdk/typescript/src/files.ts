import { posix } from "node:path";
import { excluder, textOf, toName } from "./copy/names.ts";
import { planUpload } from "./copy/plan.ts";
import { overwritesGit, receive } from "./copy/staging.ts";
import { pack } from "./copy/tar.ts";
import { collect, toBody } from "./data.ts";
import { invalid, localFailure, orMissing, SandboxError } from "./errors.ts";
import { type Reply, readJson, toStream } from "./http.ts";
import { Part } from "./link.ts";
import { refuseUnknown } from "./options.ts";
import type { CallOptions, Data, Wire } from "./types.ts";
import { Watch } from "./watch.ts";

export interface FileInfo {
  name: string;
  isDir: boolean;
  size: number;
  mode: number;
  modified: Date;
  /** Set for a link, which is otherwise described as what it leads to. */
  symlinkTarget?: string;
}

export interface WriteOptions extends CallOptions {
  mode?: number;
  /** A name, uid, name:group or uid:gid. The default is the old file's owner, else the directory's. */
  owner?: string;
}

export interface DownloadOptions extends CallOptions {
  /** Patterns for names, or for paths from the top of the copy, with the wildcards `*`, `?` and `**`. */
  exclude?: readonly string[];
}

export interface WatchOptions extends DownloadOptions {
  /** Watch the directories under it too. */
  recursive?: boolean;
}

export interface UploadOptions extends DownloadOptions, Pick<WriteOptions, "owner"> {
  /** Also upload what git ignores. */
  all?: boolean;
  /** Upload a `.env` or a `.git/config` even if it holds a key. */
  allowSecrets?: boolean;
}

/** What the copy of a directory left out, besides what you excluded. The paths start at its top. */
export interface Skipped {
  /** What git ignores. A download has none. */
  ignored: string[];
  /** Pipes, sockets and devices. */
  special: string[];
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
  async write(path: string, data: Data, { mode, owner, signal, ...rest }: WriteOptions = {}): Promise<void> {
    const body = toBody(data);
    refuseUnknown(rest, "files.write");
    if (mode !== undefined && !(Number.isInteger(mode) && mode >= 0 && mode <= 0o7777)) throw invalid(`mode must be a number such as 0o600, not ${mode}`);
    const link = await this.link(signal);
    await link.data("POST", "/files", { query: { path: link.resolve(path), mode: mode?.toString(8), owner }, body, signal }, readJson);
  }

  /** Streams what is in a local directory into the directory `path`, without what git ignores. It refuses to send a key or to overwrite a `.git`. */
  async uploadDir(local: string, path: string, { all, exclude, allowSecrets, owner, signal, ...rest }: UploadOptions = {}): Promise<Skipped> {
    refuseUnknown(rest, "files.uploadDir");
    const link = await this.link(signal);
    const directory = link.resolve(path);
    const plan = await planUpload(local, { all, exclude, allowSecrets, signal }).catch(localFailure);
    for (const name of ["", ...plan.names]) {
      const place = posix.join(directory, textOf(name));
      if (posix.basename(place) === ".git" && (await this.exists(place, { signal }))) throw overwritesGit(toName(place));
    }
    const query = { directory, owner };
    // An empty archive goes first, because a refusal in the middle of a large one may be lost with the connection.
    await link.data("POST", "/files", { query, signal }, readJson);
    await link.data("POST", "/files", { query, body: toBody(pack(plan.dir, plan.names)), signal }, readJson);
    return { ignored: plan.ignored.map(textOf), special: plan.special.map(textOf) };
  }

  /** Streams what is in the directory `path` into a local one, which changes only once all has come. It refuses to overwrite a `.git`. */
  async downloadDir(path: string, local: string, { exclude = [], signal, ...rest }: DownloadOptions = {}): Promise<Skipped> {
    refuseUnknown(rest, "files.downloadDir");
    const isExcluded = excluder(exclude);
    const link = await this.link(signal);
    const query = { path: link.resolve(path), format: "tar", exclude };
    const read = (reply: Reply) => receive(reply.body, local, isExcluded).catch(localFailure).finally(reply.close);
    const special = await link.data("GET", "/files", { query, signal }, read);
    return { ignored: [], special: special.map(textOf) };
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

  /** Makes a directory with its parents. Resolves to false if it was there already. */
  async mkdir(path: string, { owner, signal, ...rest }: CallOptions & Pick<WriteOptions, "owner"> = {}): Promise<boolean> {
    refuseUnknown(rest, "files.mkdir");
    const link = await this.link(signal);
    return link.data("POST", "/files/directory", { query: { path: link.resolve(path), owner }, signal }, async (reply) => {
      await collect(reply.body);
      return reply.status === 201;
    });
  }

  /** Gives a file or a directory the path `to`, and makes its parents. What is there already is a `conflict`, unless `overwrite` is set. */
  async move(path: string, to: string, { overwrite, signal, ...rest }: CallOptions & { overwrite?: boolean } = {}): Promise<void> {
    refuseUnknown(rest, "files.move");
    const link = await this.link(signal);
    await link.data("POST", "/files/move", { query: { path: link.resolve(path), to: link.resolve(to), overwrite }, signal }, readJson);
  }

  /** Watches a directory. Every change after this resolves is in the watch. Close it, or leave its loop. */
  async watch(path = ".", { recursive, exclude, signal, ...rest }: WatchOptions = {}): Promise<Watch> {
    refuseUnknown(rest, "files.watch");
    const link = await this.link(signal);
    return link.data("GET", "/files/watch", { query: { path: link.resolve(path), recursive, exclude }, signal }, (reply) => new Watch(reply));
  }

  async remove(path: string, { recursive, signal }: CallOptions & { recursive?: boolean } = {}): Promise<void> {
    const link = await this.link(signal);
    await link.data("DELETE", "/files", { query: { path: link.resolve(path), recursive }, signal }, readJson);
  }
}
