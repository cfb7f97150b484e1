import type { RunInfo } from "./types.ts";

/** The SDK's own codes. Any other is the server's, as listed in its OpenAPI file. */
export type ErrorCode = "invalid_argument" | "connection_failed" | "outcome_unknown" | "aborted" | "bad_response" | (string & {});

export interface ErrorDetails {
  status?: number;
  errno?: string;
  run?: RunInfo;
  cause?: unknown;
}

/** Every failure of this package. Branch on `code`; the message is for people. */
export class SandboxError extends Error {
  override readonly name = "SandboxError";
  readonly code: ErrorCode;
  /** The HTTP status, if the server answered with one. */
  declare readonly status?: number;
  /** The guest's system error, such as `ENOSPC`. */
  declare readonly errno?: string;
  /** The agent's run that did not succeed. */
  declare readonly run?: RunInfo;

  constructor(code: ErrorCode, message: string, { cause, ...details }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    Object.assign(this, details);
  }
}

export const invalid = (message: string, cause?: unknown): SandboxError => new SandboxError("invalid_argument", message, { cause });

export const aborted = (signal: AbortSignal): SandboxError => new SandboxError("aborted", "the call was aborted", { cause: signal.reason });

export const hasCode = (error: unknown, ...codes: ErrorCode[]): error is SandboxError => error instanceof SandboxError && codes.includes(error.code);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message || (error as { code?: string }).code : "") || String(error);

export function orMissing(error: unknown): undefined {
  if (!hasCode(error, "not_found")) throw error;
}

export function localFailure(error: unknown): never {
  if (error instanceof SandboxError) throw error;
  // The message may hold a name that the sandbox chose.
  throw invalid(`the local directory could not be read or written: ${JSON.stringify(messageOf(error))}`, error);
}
