// One exchange with the server. It uses node:http because fetch gives up on five minutes of silence,
// keeps a streamed upload in memory, and does not tell whether a failed request had left.
import http from "node:http";
import https from "node:https";
import { type Body, collect, slices } from "./data.ts";
import { aborted, invalid, messageOf, SandboxError } from "./errors.ts";
import type { Wire } from "./types.ts";
import { checkSignal, onAbort } from "./waiting.ts";

export interface Exchange {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body?: Body;
  signal?: AbortSignal;
  /** Count the connection as broken after this long without a byte. */
  silenceMs?: number;
}

export interface Reply {
  status: number;
  headers: http.IncomingHttpHeaders;
  body: AsyncIterable<Uint8Array>;
  /** Says whether the program must stay alive for the rest of the body, as at first it does. */
  need(needed: boolean): void;
  close(): void;
}

async function upload(request: http.ClientRequest, body: AsyncIterable<Uint8Array>): Promise<void> {
  for await (const chunk of slices(body, 1 << 20)) {
    if (request.destroyed) return;
    if (request.write(chunk)) continue;
    await new Promise<void>((resolve) => {
      const go = () => {
        request.off("drain", go).off("close", go);
        resolve();
      };
      request.on("drain", go).on("close", go);
    });
  }
  request.end();
}

export const reads = (method: string): boolean => method === "GET" || method === "HEAD";

/** Sends a request once. It and its reply's body fail only with a SandboxError. */
export function exchange({ method, url, headers, body, signal, silenceMs }: Exchange): Promise<Reply> {
  return new Promise((resolve, reject) => {
    checkSignal(signal);
    const secure = url.protocol === "https:";
    let request: http.ClientRequest;
    try {
      request = (secure ? https : http).request(url, { method, headers });
    } catch (error) {
      throw invalid(messageOf(error));
    }
    let connected = false;
    let failure: SandboxError | undefined;
    const explain = (cause: unknown): SandboxError => {
      const why = `${url.origin} (${messageOf(cause)})`;
      if (failure) return failure;
      if (!connected) return new SandboxError("connection_failed", `cannot reach ${why}; check that the server runs, and EMBERBOX_URL`, { cause });
      if (reads(method)) return new SandboxError("connection_failed", `lost the connection to ${why}`, { cause });
      return new SandboxError("outcome_unknown", `lost the connection to ${why}; ${method} ${url.pathname} may or may not have taken effect`, { cause });
    };
    const fail = (error: unknown) => {
      failure ??= error instanceof SandboxError ? error : explain(error);
      reject(failure);
      forget();
      request.destroy();
    };
    request.on("error", fail).on("socket", (socket) => {
      socket.setKeepAlive(true, 30_000);
      connected = !socket.connecting;
      if (!connected) socket.once(secure ? "secureConnect" : "connect", () => (connected = true));
    });
    if (silenceMs) request.setTimeout(silenceMs, () => fail(new Error("it fell silent")));
    request.on("response", (response) => {
      const close = () => {
        forget();
        if (!response.complete || !request.writableEnded) request.destroy();
        else response.resume();
      };
      // Once the body has ended, its socket may be another request's.
      const need = (needed: boolean) => response.readableEnded || response.socket?.[needed ? "ref" : "unref"]();
      async function* chunks(): AsyncGenerator<Uint8Array> {
        try {
          yield* response;
          if (failure) throw failure;
        } catch (error) {
          throw explain(error);
        } finally {
          close();
        }
      }
      resolve({ status: response.statusCode ?? 0, headers: response.headers, body: chunks(), need, close });
    });
    const forget = onAbort(signal, (signal) => fail(aborted(signal)));
    if (!body || body instanceof Uint8Array) request.end(body);
    else upload(request, body).catch(fail);
  });
}

export function parseJson<T>(text: string): T {
  try {
    return JSON.parse(text);
  } catch {
    throw new SandboxError("bad_response", "the answer is not JSON; check that EMBERBOX_URL is an Emberbox server");
  }
}

export async function readJson<T>(reply: Reply): Promise<T> {
  const text = (await collect(reply.body)).toString();
  return reply.status === 204 ? (undefined as T) : parseJson(text);
}

/** Reads the error out of a reply that is not a success. */
export async function refusal(method: string, reply: Pick<Reply, "status" | "body">): Promise<SandboxError> {
  const { status } = reply;
  const text = (await collect(reply.body)).toString();
  try {
    const { code, message, ...rest }: Wire["Failure"] = JSON.parse(text).error;
    if (code === "sandbox_interrupted" && !reads(method)) {
      return new SandboxError("outcome_unknown", `${message}; the call may or may not have taken effect`, { status });
    }
    if (code && message) return new SandboxError(code, message, { status, ...rest });
  } catch {}
  if (status === 401) return new SandboxError("unauthorized", "the server does not take this key or token", { status });
  if (status < 502 || status > 504) {
    return new SandboxError("bad_response", `the answer, ${status}, is not Emberbox's; check EMBERBOX_URL, and whether it needs https://`, { status });
  }
  const said = `a proxy answered ${status} in the server's place`;
  if (reads(method)) return new SandboxError("connection_failed", said, { status });
  return new SandboxError("outcome_unknown", `${said}; the call may or may not have taken effect`, { status });
}

/** As with fetch, a body that nobody reads does not keep the program from ending. */
export function toStream(reply: Reply): ReadableStream<Uint8Array> {
  const chunks = reply.body[Symbol.asyncIterator]();
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>) => {
    reply.need(true);
    const { done, value } = await chunks.next();
    reply.need(false);
    if (done) controller.close();
    else controller.enqueue(value);
  };
  return new ReadableStream({ pull, cancel: reply.close });
}
