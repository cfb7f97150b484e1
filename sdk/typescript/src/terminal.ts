import { Readable } from "node:stream";
import type { WebSocket } from "ws";
import { slices, toBody } from "./data.ts";
import { aborted, messageOf, SandboxError } from "./errors.ts";
import { refusal } from "./http.ts";
import type { Link } from "./link.ts";
import type { CallOptions } from "./types.ts";
import { held, onAbort } from "./waiting.ts";

export interface TerminalOptions extends CallOptions {
  /** Join the terminal with this name, with its scrollback, or start it. Without a name, the shell ends with the connection. */
  name?: string;
  user?: string;
  cols?: number;
  rows?: number;
}

const frameBytes = 64 << 10;

/** A shell on a PTY. Iterate it, once, for what it shows. */
export class Terminal implements AsyncIterable<Uint8Array>, AsyncDisposable {
  /** The shell's exit code, or undefined if this side closed first. */
  readonly exited: Promise<number | undefined>;
  readonly #socket: WebSocket;
  readonly #screen: Readable;
  #closing = false;
  #writing: Promise<void> = Promise.resolve();

  /** @internal */
  constructor(socket: WebSocket, signal?: AbortSignal) {
    this.#socket = socket;
    // Bun's sockets cannot be paused.
    const flows = !("Bun" in globalThis);
    this.#screen = new Readable({ highWaterMark: 1 << 20, read: () => flows && socket.resume() });
    socket.on("message", (data: Buffer) => !this.#screen.push(data) && flows && !this.#closing && socket.pause());
    this.exited = held(
      new Promise((resolve, reject) => {
        const forget = onAbort(signal, () => socket.terminate());
        socket.on("close", (code, reason) => {
          forget();
          this.#screen.push(null);
          const exit = /^exit (\d+)$/.exec(String(reason));
          if (exit || this.#closing) resolve(exit ? Number(exit[1]) : undefined);
          else if (signal?.aborted) reject(aborted(signal));
          else if (code === 1011) reject(new SandboxError("sandbox_interrupted", String(reason)));
          else reject(new SandboxError("connection_failed", "lost the connection to the terminal; one with a name can be joined again"));
        });
      }),
    );
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    yield* this.#screen.iterator({ destroyOnReturn: false });
    await this.exited;
  }

  #send(frames: AsyncIterable<Uint8Array> | string[]): Promise<void> {
    const send = async () => {
      for await (const frame of frames) {
        const failed = this.#socket.readyState !== this.#socket.OPEN || (await new Promise<Error | undefined>((resolve) => this.#socket.send(frame, resolve)));
        if (failed) throw new SandboxError("connection_failed", "the terminal is closed");
      }
    };
    this.#writing = this.#writing.then(send);
    return this.#writing;
  }

  async write(keys: string | Uint8Array): Promise<void> {
    return this.#send(slices(toBody(keys), frameBytes));
  }

  resize(cols: number, rows: number): Promise<void> {
    return this.#send([JSON.stringify({ type: "resize", cols, rows })]);
  }

  /** Leaves the terminal. One with a name runs on. */
  async close(): Promise<void> {
    this.#closing = true;
    if (this.#socket.isPaused) this.#socket.resume();
    this.#socket.close(1000);
    await Promise.allSettled([this.exited]);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

export async function openTerminal(link: Link, { signal, ...query }: TerminalOptions): Promise<Terminal> {
  // Node 20 has no WebSocket of its own, and most programs need none.
  const [{ WebSocket }] = await Promise.all([import("ws"), link.activate(signal)]);
  const { token, headers } = link.pass();
  const url = link.api.url("/terminal", query).href.replace(/^http/, "ws");
  const socket = new WebSocket(url, ["superserve.terminal.v1", `token.${token}`], { headers });
  const terminal = new Terminal(socket, signal);
  await new Promise((resolve, reject) => {
    socket.on("open", resolve);
    socket.on("error", (error) =>
      reject(signal?.aborted ? aborted(signal) : new SandboxError("connection_failed", `cannot open a terminal: ${messageOf(error)}`)),
    );
    socket.on("unexpected-response", (_, response) => {
      refusal("GET", { status: response.statusCode ?? 0, body: response })
        .then(reject, reject)
        .finally(() => socket.terminate());
    });
  });
  return terminal;
}
