import { posix } from "node:path";
import { type Api, type Call, route } from "./api.ts";
import { camel } from "./casing.ts";
import { hasCode, invalid, SandboxError } from "./errors.ts";
import type { Reply } from "./http.ts";
import type { Access, SandboxInfo, Wire } from "./types.ts";
import { until } from "./waiting.ts";

// A refusal that comes in the middle of a larger upload may be lost with the connection.
const resendableBytes = 64 << 10;

/** The way to one sandbox, on both planes. */
export class Link {
  readonly api: Api;
  readonly path: string;
  info!: SandboxInfo;
  /** What this program chose for new previews. The API's own default is public, so the sandbox's setting cannot show a choice. */
  previewAccess: Access = "private";
  #token?: string;

  constructor(api: Api, sandbox: Wire["Sandbox"]) {
    this.api = api;
    this.path = route`/sandboxes/${sandbox.id}`;
    this.#keep(sandbox);
  }

  #keep({ access_token, ...sandbox }: Wire["Sandbox"]): SandboxInfo {
    this.#token = access_token ?? this.#token;
    this.info = camel(sandbox);
    return this.info;
  }

  /** Makes a call that answers with the sandbox. */
  async load(method: string, rest: string, call: Call): Promise<SandboxInfo> {
    return this.#keep(await this.api.json(method, this.path + rest, call));
  }

  activate(signal?: AbortSignal): Promise<SandboxInfo> {
    return this.load("POST", "/activate", { signal, safe: true });
  }

  /** What a call to the data plane adds, once the sandbox has been activated. */
  pass(call: Call = {}): Call {
    return { ...call, token: this.#token, headers: { "x-superserve-sandbox-id": this.info.id, ...call.headers } };
  }

  /** Calls the data plane. It wakes the sandbox, and resends only after the errors that say that nothing was run. */
  async data<T>(method: string, path: string, call: Call, read: (reply: Reply) => T | Promise<T>): Promise<T> {
    const { body, signal } = call;
    const once = body && !(body instanceof Uint8Array);
    if (!this.#token || once || (body instanceof Uint8Array && body.length > resendableBytes)) await this.activate(signal);
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.api.send(method, path, this.pass(call), read);
      } catch (error) {
        if (hasCode(error, "sandbox_route_stale")) throw new SandboxError("not_found", error.message, { status: error.status });
        if (once || attempt === 2 || !hasCode(error, "sandbox_unavailable", "unauthorized")) throw error;
        await this.activate(signal);
      }
    }
  }

  resolve(path: string): string {
    if (typeof path !== "string" || path === "") throw invalid(`a path is needed, such as "notes.txt", or "." for ${this.info.workingDir}`);
    if (path.startsWith("/")) return path;
    // A later ".." may follow a link, so it is left for the server to refuse.
    const [up = ""] = /^(\.\.?(\/+|$))*/.exec(path) ?? [];
    return `${posix.resolve(this.info.workingDir, up).replace(/\/$/, "")}/${path.slice(up.length)}`;
  }
}

/** A part of a sandbox that may still be on its way. */
export class Part {
  readonly #link: Promise<Link>;

  /** @internal */
  constructor(link: Promise<Link>) {
    this.#link = link;
  }

  /** @internal */
  protected link(signal?: AbortSignal): Promise<Link> {
    return until(this.#link, signal);
  }

  /** @internal */
  protected async call<T>(method: string, rest: string, call: Call) {
    const { api, path } = await this.link(call.signal);
    return api.camel<T>(method, path + rest, call);
  }
}
