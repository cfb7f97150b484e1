import { createParser } from "eventsource-parser";
import { type Camel, camel } from "./casing.ts";
import type { Config } from "./config.ts";
import type { Body } from "./data.ts";
import { hasCode, invalid, SandboxError } from "./errors.ts";
import { exchange, parseJson, type Reply, readJson, reads, refusal } from "./http.ts";
import type { CallOptions, Wire } from "./types.ts";
import { backoffMs, sleep } from "./waiting.ts";

export interface Call extends CallOptions {
  query?: object;
  json?: unknown;
  body?: Body;
  headers?: Record<string, string>;
  /** Whether sending it twice does no harm, as with any read. */
  safe?: boolean;
  /** A sandbox's token, which goes in place of the key. */
  token?: string;
  silenceMs?: number;
}

/** Builds a path, each of whose parts stays one segment. */
export function route(texts: TemplateStringsArray, ...parts: (string | number)[]): string {
  const escaped = parts.map((part) => {
    const text = typeof part === "string" || typeof part === "number" ? String(part).trim() : "";
    if (/^\.{0,2}$/.test(text)) throw invalid(`${texts[0]}: an id or a name is needed, not ${JSON.stringify(part)}`);
    return encodeURIComponent(text);
  });
  return String.raw(texts, ...escaped);
}

const passing = [
  "connection_failed",
  "outcome_unknown",
  "sandbox_interrupted",
  "sandbox_pausing",
  "rate_limited",
  "host_draining",
  "node_unavailable",
  "database_unavailable",
];
const longestRetryAfterMs = 30_000;
// The server sends a comment every 15 s.
const streamSilenceMs = 60_000;

function retryAfterMs(reply?: Reply): number {
  const value = reply?.headers["retry-after"] ?? "0";
  return (/^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now()) || 0;
}

/** The server, as one key sees it. */
export class Api {
  readonly #config: Config;

  constructor(config: Config) {
    this.#config = config;
  }

  url(path: string, query: object = {}): URL {
    if (typeof path !== "string" || !path.startsWith("/")) throw invalid("a path must start with /, as /sandboxes does");
    const url = new URL(this.#config.url + path);
    for (const [name, values] of Object.entries(query)) {
      for (const value of [values ?? []].flat()) url.searchParams.append(name, value instanceof Date ? value.toISOString() : String(value));
    }
    return url;
  }

  /** Sends a call once, and returns any answer. */
  once(method: string, path: string, { query, json, body, headers, token, signal, silenceMs }: Call): Promise<Reply> {
    const type = json !== undefined ? "application/json" : body && "application/octet-stream";
    return exchange({
      method,
      url: this.url(path, query),
      headers: { ...(type && { "content-type": type }), ...(token ? { "x-access-token": token } : { "x-api-key": this.#config.apiKey }), ...headers },
      body: json !== undefined ? Buffer.from(JSON.stringify(json)) : body,
      signal,
      silenceMs,
    });
  }

  /** Sends a call, again if that is safe, and reads the answer if it is a success. */
  async send<T>(method: string, path: string, call: Call, read: (reply: Reply) => T | Promise<T>): Promise<T> {
    let doubt: SandboxError | undefined;
    for (let attempt = 0; ; attempt++) {
      let reply: Reply | undefined;
      try {
        reply = await this.once(method, path, call);
        if (reply.status >= 300) throw await refusal(method, reply);
        return await read(reply);
      } catch (error) {
        if (hasCode(error, "outcome_unknown")) doubt = error;
        const again = (call.safe ?? reads(method)) ? hasCode(error, ...passing) : hasCode(error, "sandbox_pausing");
        if (!again) throw error;
        if (attempt >= this.#config.maxRetries || retryAfterMs(reply) > longestRetryAfterMs) throw doubt ?? error;
        await sleep(Math.max(backoffMs(attempt), retryAfterMs(reply)), call.signal);
      }
    }
  }

  json<T>(method: string, path: string, call: Call = {}): Promise<T> {
    return this.send(method, path, call, readJson<T>);
  }

  /** Is json, with the answer's fields in camel case. */
  async camel<T>(method: string, path: string, call: Call = {}): Promise<Camel<T>> {
    return camel(await this.json<T>(method, path, call));
  }

  /** Repeats a read for as long as a restart of the server may take. */
  async patiently<T>(read: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const wait = this.#outage(signal);
    for (;;) {
      try {
        return await read();
      } catch (error) {
        await wait(error);
      }
    }
  }

  /** Returns what waits before each new try, and throws the error once there should be no more. */
  #outage(signal?: AbortSignal): (error: unknown) => Promise<void> {
    let attempt = 0;
    let deadline: number | undefined;
    return async (error) => {
      deadline ??= performance.now() + this.#config.reconnectMs;
      if (!hasCode(error, ...passing) || performance.now() >= deadline) throw error;
      await sleep(backoffMs(attempt++), signal);
    };
  }

  /** Yields a stream's events, each once, across broken connections. If it has an end, the caller stops there. */
  async *follow<T extends object>(path: string, call: Call, onClose?: () => Promise<boolean>): AsyncGenerator<T> {
    const headers: Record<string, string> = { accept: "text/event-stream" };
    let wait = this.#outage(call.signal);
    for (;;) {
      try {
        const reply = await this.once("GET", path, { ...call, headers, silenceMs: streamSilenceMs });
        if (reply.status >= 300) throw await refusal("GET", reply);
        const events: { id?: string; data: string }[] = [];
        const alive = () => (wait = this.#outage(call.signal));
        const parser = createParser({ onEvent: (event) => events.push(event), onComment: alive });
        const decoder = new TextDecoder();
        for await (const chunk of reply.body) {
          parser.feed(decoder.decode(chunk, { stream: true }));
          for (const { id, data } of events.splice(0)) {
            const event = parseJson<T>(data);
            const { error }: { error?: Wire["Failure"] | string | null } = event;
            if (id) headers["last-event-id"] = id;
            // If the cause lasts, the next request is refused for it.
            if (error && typeof error === "object") throw new SandboxError("connection_failed", error.message);
            alive();
            yield event;
          }
        }
        if (await onClose?.()) return;
        throw new SandboxError("connection_failed", `the server broke off ${path}`);
      } catch (error) {
        await wait(error);
      }
    }
  }
}
