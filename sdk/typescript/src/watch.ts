import { createParser } from "eventsource-parser";
import { SandboxError } from "./errors.ts";
import { parseJson, type Reply } from "./http.ts";
import type { Wire } from "./types.ts";

export interface FileEvent {
  /** A move is a `rename` of the old path, and a `create` of the new one. */
  type: Wire["FileEvent"]["type"];
  /** Within the watched directory. */
  path: string;
  isDir: boolean;
}

/**
 * The changes under a directory, from when the watch began. Leaving the loop closes it.
 * It throws once changes could be missed: after a pause, a rollback, a broken connection or an overflow.
 */
export class Watch implements AsyncIterable<FileEvent> {
  readonly #reply: Reply;
  #closed = false;

  /** @internal */
  constructor(reply: Reply) {
    this.#reply = reply;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<FileEvent> {
    try {
      yield* this.#read();
      throw new SandboxError("connection_failed", "the server broke off the watch; watch again");
    } catch (error) {
      if (!this.#closed) throw error;
    } finally {
      this.close();
    }
  }

  async *#read(): AsyncGenerator<FileEvent> {
    const texts: string[] = [];
    const parser = createParser({ onEvent: ({ data }) => texts.push(data) });
    const decoder = new TextDecoder();
    for await (const chunk of this.#reply.body) {
      parser.feed(decoder.decode(chunk, { stream: true }));
      for (const text of texts.splice(0)) {
        const event = parseJson<Wire["FileEvent"] | { error: Wire["Failure"] }>(text);
        if ("error" in event) throw new SandboxError(event.error.code, event.error.message);
        yield { type: event.type, path: event.path, isDir: event.is_dir };
      }
    }
  }

  /** Ends the watch, and any loop over it. */
  close(): void {
    this.#closed = true;
    this.#reply.close();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.close();
  }
}
