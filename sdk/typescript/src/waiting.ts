import { setTimeout as delay } from "node:timers/promises";
import { aborted } from "./errors.ts";

export const ignore = (): undefined => {};

/** Keeps a failure for whoever awaits it later. Node would end the program for it meanwhile. */
export function held<T>(promise: Promise<T>): Promise<T> {
  promise.catch(ignore);
  return promise;
}

export function checkSignal(signal?: AbortSignal): void {
  if (signal?.aborted) throw aborted(signal);
}

export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(ms, undefined, { signal }).catch(() => checkSignal(signal));
}

/** Calls back on an abort, even one that is past, until the returned function is called. */
export function onAbort(signal: AbortSignal | undefined, callback: (signal: AbortSignal) => void): () => void {
  if (!signal) return ignore;
  const listener = () => callback(signal);
  if (signal.aborted) listener();
  signal.addEventListener("abort", listener);
  return () => signal.removeEventListener("abort", listener);
}

/** Gives up waiting on an abort. The work goes on. */
export function until<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const forget = onAbort(signal, (signal) => reject(aborted(signal)));
    work.then(resolve, reject).finally(forget);
  });
}

const tidyLimitMs = 30_000;

/** Waits for the tidying after an abort, but not for ever on a server that is silent. It says whether that was done. */
export function tidy(work: Promise<unknown>): Promise<boolean> {
  return until(work, AbortSignal.timeout(tidyLimitMs)).then(
    () => true,
    () => false,
  );
}

export const backoffMs = (attempt: number): number => Math.min(200 * 2 ** attempt, 5000) * (0.75 + Math.random() / 2);
