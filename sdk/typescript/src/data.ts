import { Readable } from "node:stream";
import { invalid, messageOf } from "./errors.ts";
import type { Data } from "./types.ts";
import { ignore } from "./waiting.ts";

/** Bytes that can be sent again, or a stream that cannot. */
export type Body = Uint8Array | AsyncIterable<Uint8Array>;

async function* chunksOf(source: AsyncIterable<Uint8Array | string>): AsyncGenerator<Uint8Array> {
  try {
    for await (const chunk of source) yield chunk instanceof Uint8Array ? chunk : Buffer.from(chunk);
  } catch (error) {
    throw invalid(`the data to send could not be read: ${messageOf(error)}`, error);
  }
}

export function toBody(data: Data): Body {
  if (typeof data === "string") return Buffer.from(data);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  if (data instanceof Uint8Array) return data;
  if (data instanceof Blob) return chunksOf(data.stream());
  if (!(Symbol.asyncIterator in Object(data))) throw invalid(`data must be a string, bytes, a Blob or a stream, not ${typeof data}`);
  // A stream that fails before it is read, as one of a missing file does, would end the program.
  if (data instanceof Readable) data.on("error", ignore);
  return chunksOf(data);
}

export async function* slices(body: Body, size: number): AsyncGenerator<Uint8Array> {
  for await (const chunk of body instanceof Uint8Array ? [body] : body) {
    for (let start = 0; start < chunk.length; start += size) yield chunk.subarray(start, start + size);
  }
}

export async function collect(chunks: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const all: Uint8Array[] = [];
  for await (const chunk of chunks) all.push(chunk);
  return Buffer.concat(all);
}
