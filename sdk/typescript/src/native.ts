import type { Api, Call } from "./api.ts";
import { collect, toBody } from "./data.ts";
import { invalid, messageOf } from "./errors.ts";
import { parseJson, type Reply, toStream } from "./http.ts";
import type { Link } from "./link.ts";
import type { CallOptions } from "./types.ts";
import { until } from "./waiting.ts";

export interface NativeOptions extends CallOptions {
  /** Sent as JSON. */
  body?: unknown;
  query?: Record<string, string | number | boolean | readonly string[] | undefined>;
  headers?: Record<string, string>;
}

const dataPlane = /^\/(exec|files|terminal|forward)([/?]|$)/;

async function readAny(reply: Reply): Promise<unknown> {
  const text = (await collect(reply.body)).toString();
  return reply.headers["content-type"]?.startsWith("application/json") ? parseJson(text) : text || undefined;
}

function toCall(init: RequestInit): Call & { method: string } {
  try {
    // Request knows every form of a body and of headers. Its address is not used.
    const { method, headers, body } = new Request("http://localhost", { ...init, signal: null, duplex: "half" });
    return { method, headers: Object.fromEntries(headers), body: body ? toBody(body) : undefined, signal: init.signal ?? undefined };
  } catch (error) {
    throw invalid(messageOf(error));
  }
}

/** Any route of the API, in the API's own shapes. A sandbox's also reaches its data plane, and resumes it for that. */
export class Native {
  readonly #api: Api | Promise<Link>;

  /** @internal */
  constructor(api: Api | Promise<Link>) {
    this.#api = api;
  }

  async #plane(path: string, signal?: AbortSignal): Promise<{ api: Api; link?: Link }> {
    if (this.#api instanceof Promise) {
      const link = await until(this.#api, signal);
      return { api: link.api, link: dataPlane.test(path) ? link : undefined };
    }
    if (dataPlane.test(path)) throw invalid("that route is on a sandbox's data plane; call it through sandbox.native");
    return { api: this.#api };
  }

  /** Returns the answer's JSON, or else its text, and throws its error. Only reads are retried. */
  async request<T = unknown>(method: string, path: string, { body, query, headers, signal }: NativeOptions = {}): Promise<T> {
    const { api, link } = await this.#plane(path, signal);
    const args = [method.toUpperCase(), path, { json: body, query, headers, signal }, readAny] as const;
    return (await (link ? link.data(...args) : api.send(...args))) as T;
  }

  /** Is `fetch`, with the key or the token added. It sends once, follows no redirect, and returns any answer. */
  async fetch(path: string, init: RequestInit = {}): Promise<Response> {
    const { method, ...call } = toCall(init);
    const { api, link } = await this.#plane(path, call.signal);
    await link?.activate(call.signal);
    const reply = await api.once(method, path, link?.pass(call) ?? call);
    const headers = Object.entries(reply.headers).flatMap(([name, values]) => [values ?? []].flat().map((value): [string, string] => [name, value]));
    const empty = [204, 205, 304].includes(reply.status);
    if (empty) reply.close();
    return new Response(empty ? null : toStream(reply), { status: reply.status, headers });
  }
}
