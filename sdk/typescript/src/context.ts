// Gets a build's context to the server.
import { createHash } from "node:crypto";
import { type Api, route } from "./api.ts";
import { bytesIn, inMiB } from "./copy/context.ts";
import { quote } from "./copy/names.ts";
import type { Plan } from "./copy/plan.ts";
import { pack } from "./copy/tar.ts";
import { toBody } from "./data.ts";
import { hasCode, invalid } from "./errors.ts";
import { checkSignal } from "./waiting.ts";

export interface Upload {
  /** Told when bytes begin to go. */
  onUpload: (news: string) => void;
  signal?: AbortSignal;
}

async function digestOf(plan: Plan, signal?: AbortSignal): Promise<string> {
  const hash = createHash("sha256");
  for await (const piece of pack(plan.dir, plan.names)) {
    checkSignal(signal);
    hash.update(piece);
  }
  return `sha256:${hash.digest("hex")}`;
}

/** The archive is packed a second time, so that it is never held. */
async function* packAgain(plan: Plan, digest: string): AsyncGenerator<Uint8Array> {
  const hash = createHash("sha256");
  for await (const piece of pack(plan.dir, plan.names)) {
    hash.update(piece);
    yield piece;
  }
  if (`sha256:${hash.digest("hex")}` === digest) return;
  throw invalid(`${quote(plan.dir)} changed while it was read; build again once nothing writes to it, or list what changes in .dockerignore`);
}

/** Uploads the archive of a plan, unless the server has it, and returns its digest. */
export async function uploadContext(api: Api, plan: Plan, { onUpload, signal }: Upload): Promise<string> {
  const digest = await digestOf(plan, signal);
  const path = route`/layers/${digest}`;
  try {
    await api.json("GET", path, { signal });
  } catch (error) {
    if (!hasCode(error, "not_found")) throw error;
    onUpload(`Uploading the context: ${inMiB(bytesIn(plan))}`);
    await api.json("PUT", path, { body: toBody(packAgain(plan, digest)), signal });
  }
  return digest;
}
