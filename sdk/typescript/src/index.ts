/// <reference lib="esnext.disposable" preserve="true" />
import "./dispose.ts";

export { connectSandbox, createSandbox, Emberbox, type ListOptions, listSandboxes, type Sandboxes, type Snapshots } from "./client.ts";
export type { ClientOptions } from "./config.ts";
export { type ErrorCode, SandboxError } from "./errors.ts";
export type { DownloadOptions, FileInfo, Files, Skipped, UploadOptions, WatchOptions, WriteOptions } from "./files.ts";
export type { AgentOptions, AgentRun, CommandRun, Prompt, RunOptions } from "./jobs.ts";
export type { Native, NativeOptions } from "./native.ts";
export type { LogOptions, Network, NetworkFilter } from "./network.ts";
export type { CreateOptions, Settings, Size } from "./options.ts";
export type { Ports, Preview, PreviewOptions } from "./ports.ts";
export type { Command, CommandOptions, CommandResult, FollowOptions, Output, Process, Processes, StartOptions } from "./process.ts";
export type { Recipe } from "./recipe.ts";
export type { Run } from "./run.ts";
export type { Runs } from "./runs.ts";
export type { ChangesOptions, ForkOptions, PendingSandbox, Sandbox, SandboxHandle, Snapshot, SnapshotOptions } from "./sandbox.ts";
export type { Bindings, SecretOptions, Secrets, SecretUpdate } from "./secrets.ts";
export type { BuildOptions, Templates } from "./templates.ts";
export type { Terminal, TerminalOptions } from "./terminal.ts";
export type { CheckOptions, TeamTries, Tries, Try, TryOptions } from "./tries.ts";
export type * from "./types.ts";
export type { FileEvent, Watch } from "./watch.ts";
export type { Delivery, WebhookInfo, WebhookOptions, WebhookPayload, Webhooks } from "./webhooks.ts";
export type { operations, paths } from "./wire.ts";
