import { route } from "./api.ts";
import { SandboxError } from "./errors.ts";
import { Part } from "./link.ts";
import { refuseUnknown, seconds } from "./options.ts";
import type { Access, Answer, CallOptions, Listener, PortInfo, Wire } from "./types.ts";
import { sleep } from "./waiting.ts";

export interface PreviewOptions extends CallOptions {
  /** A port that is published keeps its own. A new one is private, unless this handle was given `previewAccess`. */
  access?: Access;
  /** Wait this long for something to listen, and fail if nothing does. */
  waitMs?: number;
  /** Let a request resume the sandbox. */
  wake?: boolean;
  /** How long a private preview's token lasts. The default is until it is revoked. */
  expiresInMs?: number;
}

export interface Preview {
  port: number;
  access: Access;
  url: string;
  /** What a request to `url` needs. Empty if it is public. */
  headers: Record<string, string>;
  /** For a browser: `url`, with the token in it. */
  link: string;
}

/** A sandbox's ports, and their previews. */
export class Ports extends Part {
  /** Lists what listens in an active sandbox. */
  listening({ signal }: CallOptions = {}): Promise<Listener[]> {
    return this.call<Answer<"listListeners">>("GET", "/ports", { signal });
  }

  async published({ signal }: CallOptions = {}): Promise<PortInfo[]> {
    return (await this.call<Answer<"listPreviewPorts">>("GET", "/preview-ports", { signal })).ports;
  }

  async #awaitListener(port: number, waitMs: number, signal?: AbortSignal): Promise<void> {
    await (await this.link(signal)).activate(signal);
    const deadline = performance.now() + waitMs;
    while (!(await this.listening({ signal })).some((listener) => listener.port === Number(port))) {
      if (performance.now() >= deadline)
        throw new SandboxError("process_not_ready", `nothing listens on port ${port} after ${waitMs} ms; start a server there`);
      await sleep(200, signal);
    }
  }

  /** @internal */
  async publish(port: number, { access, waitMs, wake, expiresInMs, signal, ...rest }: PreviewOptions): Promise<Preview> {
    refuseUnknown(rest, "preview");
    const json = { expires_in_seconds: seconds("expiresInMs", expiresInMs) };
    if (waitMs && seconds("waitMs", waitMs)) await this.#awaitListener(port, waitMs, signal);
    access ??= (await this.published({ signal })).find((other) => other.port === port)?.access ?? (await this.link()).previewAccess;
    const { url, access: given } = await this.call<Wire["Port"]>("POST", "/preview-ports", { json: { port, access, wake }, signal });
    if (given === "public") return { port, access: given, url, headers: {}, link: url };
    const pass = await this.call<Answer<"previewToken">>("POST", route`/preview-ports/${port}/token`, { json, signal, safe: true });
    return { port, access: given, url, headers: { [pass.header]: pass.token }, link: pass.url };
  }

  /** Revokes every token and link of a private port. */
  async revoke(port: number, { signal }: CallOptions = {}): Promise<void> {
    await this.call("POST", route`/preview-ports/${port}/token/rotate`, { signal });
  }

  async unpublish(port: number, { signal }: CallOptions = {}): Promise<void> {
    await this.call("DELETE", route`/preview-ports/${port}`, { signal });
  }
}
