import { aborted, invalid, SandboxError } from "./errors.ts";
import type { Process } from "./process.ts";
import type { Data } from "./types.ts";
import { held, ignore, onAbort, tidy, until } from "./waiting.ts";

/** A command or an agent's run that has begun. */
export interface Job<Item, Result> {
  id: string;
  process?: Process;
  /** Sends its stdin. A failure ends the job. */
  feed?(signal: AbortSignal): Promise<void>;
  items(signal: AbortSignal): AsyncIterable<Item>;
  result(signal: AbortSignal): Promise<Result>;
  stop(): Promise<unknown>;
}

/** Work that has been started. Await it for its result, or iterate it for its output. Leaving a loop early lets it run on. */
export class Run<Item, Result> implements Promise<Result>, AsyncIterable<Item> {
  readonly [Symbol.toStringTag] = "Run";
  /** For `attach`, in this program or another. */
  readonly id: Promise<string>;
  readonly #job: Promise<Job<Item, Result>>;
  readonly #interruption = new AbortController();
  #failure?: Promise<never>;
  #result?: Promise<Result>;
  #forgetSignal: () => void = ignore;

  /** @internal */
  constructor(job: Promise<Job<Item, Result>>, signal?: AbortSignal) {
    this.#job = job;
    this.id = held(job.then(({ id }) => id));
    this.#forgetSignal = onAbort(signal, (signal) => this.#interrupt(aborted(signal)));
    job.then(({ feed }) => feed?.(this.#interruption.signal).catch((error) => this.#interrupt(error)), this.#forgetSignal);
  }

  /** Stops the job, and only then fails those who wait for it. */
  #interrupt(error: SandboxError): void {
    const doubt = () => new SandboxError(error.code, `${error.message}, but what it started could not be stopped, and may still run`, { cause: error.cause });
    this.#failure ??= held(tidy(this.#job.then((job) => job.stop(), ignore)).then((stopped) => Promise.reject(stopped ? error : doubt())));
    this.#interruption.abort();
  }

  async #fail(error: unknown): Promise<never> {
    this.#forgetSignal();
    await this.#failure;
    throw error;
  }

  async #finish(): Promise<Result> {
    const { signal } = this.#interruption;
    const result = await (await until(this.#job, signal)).result(signal);
    this.#forgetSignal();
    return result;
  }

  #promise(): Promise<Result> {
    this.#result ??= this.#finish().catch((error) => this.#fail(error));
    return this.#result;
  }

  // biome-ignore lint/suspicious/noThenProperty: it is meant to be awaited
  then<A = Result, B = never>(
    resolved?: ((value: Result) => A | PromiseLike<A>) | null,
    rejected?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    return this.#promise().then(resolved, rejected);
  }

  catch<B = never>(rejected?: ((error: unknown) => B | PromiseLike<B>) | null): Promise<Result | B> {
    return this.#promise().catch(rejected);
  }

  finally(settled?: (() => void) | null): Promise<Result> {
    return this.#promise().finally(settled);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Item> {
    const { signal } = this.#interruption;
    try {
      yield* (await until(this.#job, signal)).items(signal);
      this.#forgetSignal();
    } catch (error) {
      await this.#fail(error);
    }
  }

  /** Ends it, with all that it started. */
  async stop(): Promise<void> {
    await (await this.#job).stop();
  }

  async #process(): Promise<Process> {
    const { process } = await this.#job;
    if (!process) throw invalid("an agent's run takes no stdin or signals; stop it, or send another prompt");
    return process;
  }

  /** Writes to a command that was run with `stdin: true`. */
  async write(data: Data): Promise<void> {
    return (await this.#process()).write(data);
  }

  async closeStdin(): Promise<void> {
    return (await this.#process()).closeStdin();
  }

  /** Signals a command's process group. */
  async kill(name = "SIGTERM"): Promise<void> {
    return (await this.#process()).kill(name);
  }
}
