// What the friendly options become on the wire.
import { snake } from "./casing.ts";
import { invalid } from "./errors.ts";
import type { Recipe } from "./recipe.ts";
import type { Access, Agent, CallOptions, Credential, Wire } from "./types.ts";

export type Size = "small" | "medium" | "large" | { vcpu?: number; memoryMib?: number; diskMib?: number };

/** What a sandbox can be given at any time. Null turns a timer off. */
export interface Settings extends CallOptions {
  name?: string;
  metadata?: Record<string, string>;
  /** All that it may reach; everything else is denied. */
  egress?: readonly string[];
  /** In place of `egress`. `deny` takes addresses and ranges, and `{}` is open. */
  network?: "none" | { allow?: readonly string[]; deny?: readonly string[] };
  previewAccess?: Access;
  /** Pause this long after each start or resume. */
  autoPauseMs?: number | null;
  /** Delete after this long paused; 0 means on pausing. */
  autoDeleteMs?: number | null;
  /** Pause after this long idle. */
  idleTimeoutMs?: number | null;
  /** Delete this long after creation. */
  timeoutMs?: number | null;
  checkpoints?: { intervalMs: number; keep: number } | null;
}

export interface CreateOptions extends Settings {
  /** Get or create: if a sandbox has this key, it is resumed and returned, and the other options are not applied. */
  key?: string;
  template?: string;
  image?: string;
  /** What to build, such as `{ context: "." }`. It is built under the sandbox's rules, and cached like an image. */
  build?: Recipe;
  /** A snapshot, or its id or name. */
  from?: string | { id: string };
  /** Let an agent's run that is in that snapshot go on. */
  keepRun?: boolean;
  agent?: Agent;
  /** A git repository to clone, which becomes the working directory. `#NAME` after a URL names a branch or a tag. */
  repo?: string | { url: string; branch?: string };
  /** Where commands start, and which home root has. The default is the template's. */
  layout?: Wire["SandboxSpec"]["layout"];
  size?: Size;
  env?: Record<string, string | undefined>;
  /** Keys that the sandbox can use but never holds, by variable. */
  credentials?: Record<string, string | Credential | undefined>;
  /** Likewise, but names in the vault. */
  secretBindings?: Record<string, string>;
  /** Told of each thing that a new sandbox waits for, such as a step of a build. */
  onProgress?: (progress: string) => void;
}

/** Refuses what is left of some options. Types go unchecked under tsx and Bun, and a misspelt `egress` would leave the network open. */
export function refuseUnknown(rest: object, where: string): void {
  const [name] = Object.keys(rest);
  if (name !== undefined) throw invalid(`${where} has no option ${JSON.stringify(name)}`);
}

export function seconds<Off extends null | undefined>(name: string, ms: number | Off): number | Exclude<Off, number> {
  if (ms === null || ms === undefined) return ms as Exclude<Off, number>;
  if (!Number.isFinite(ms) || ms < 0) throw invalid(`${name} must be a number of milliseconds, 0 or more, not ${String(ms)}`);
  return Math.ceil(ms / 1000);
}

export function idOf(name: string, value: string | { id: string }): string {
  const id = typeof value === "string" ? value : value?.id;
  if (typeof id !== "string" || !id.trim()) throw invalid(`${name} must be a snapshot, its id or its name; if it is a promise, await it first`);
  return id;
}

/** Checks a map of variables, which JSON would silently strip of the undefined ones. */
export function defined<T>(name: string, values?: Record<string, T | undefined>): Record<string, T> | undefined {
  for (const [key, value] of Object.entries(values ?? {})) {
    if (value === undefined || value === null) throw invalid(`${name}.${key} is ${value}; set it, or leave it out`);
  }
  return values as Record<string, T> | undefined;
}

export const mapValues = <From, To>(values: Record<string, From> | undefined, map: (value: From, key: string) => To): Record<string, To> | undefined =>
  values && Object.fromEntries(Object.entries(values).map(([key, value]) => [key, map(value, key)]));

type WireSize = Pick<Wire["SandboxSpec"], "vcpu" | "memory_mib" | "disk_mib">;

const namedSizes = new Map<string, WireSize>([
  ["small", { vcpu: 1, memory_mib: 1024, disk_mib: 4096 }],
  ["medium", { vcpu: 2, memory_mib: 2048, disk_mib: 8192 }],
  ["large", { vcpu: 4, memory_mib: 8192, disk_mib: 32768 }],
]);

export function wireSize(size: Size = {}): WireSize {
  if (typeof size === "object" && size !== null) {
    const { vcpu, memoryMib, diskMib, ...rest } = size;
    refuseUnknown(rest, "size, which takes vcpu, memoryMib and diskMib,");
    return { vcpu, memory_mib: memoryMib, disk_mib: diskMib };
  }
  const named = namedSizes.get(String(size).trim().toLowerCase());
  if (!named) throw invalid(`size must be small, medium, large or { vcpu, memoryMib, diskMib }, not ${JSON.stringify(size)}`);
  return named;
}

export function wireNetwork(egress: Settings["egress"], network: Settings["network"]): Wire["Network"] | undefined {
  if (egress !== undefined && network !== undefined) throw invalid("give egress or network, not both");
  if (egress !== undefined) network = { allow: egress };
  if (network === undefined) return undefined;
  if (String(network).trim().toLowerCase() === "none") network = { allow: [] };
  if (typeof network !== "object" || network === null || Array.isArray(network)) throw invalid('network must be "none" or { allow, deny }');
  const { allow, deny, ...rest } = network;
  refuseUnknown(rest, "network, which takes allow and deny,");
  if ([allow, deny].some((rules) => rules !== undefined && !Array.isArray(rules))) throw invalid('rules come in an array, such as ["api.openai.com"]');
  // To the API, an empty allow list is no rule at all.
  if (allow?.length === 0) return { deny_out: ["0.0.0.0/0"] };
  return { allow_out: allow?.slice(), deny_out: deny?.slice() };
}

export function wireSettings(where: string, settings: Settings): Wire["SandboxSpec"] {
  const { name, metadata, egress, network, previewAccess, autoPauseMs, autoDeleteMs, idleTimeoutMs, timeoutMs, checkpoints, signal: _, ...rest } = settings;
  refuseUnknown(rest, where);
  return {
    name,
    metadata,
    network: wireNetwork(egress, network),
    preview_access: previewAccess,
    timeout_seconds: seconds("autoPauseMs", autoPauseMs),
    auto_delete_seconds: seconds("autoDeleteMs", autoDeleteMs),
    idle_timeout_seconds: seconds("idleTimeoutMs", idleTimeoutMs),
    max_lifetime_seconds: seconds("timeoutMs", timeoutMs),
    checkpoints: checkpoints && { interval_seconds: seconds<never>("checkpoints.intervalMs", checkpoints.intervalMs), keep: checkpoints.keep },
  };
}

function wireCredential(credential: string | Credential, name: string): string | Wire["Credential"] {
  const value = typeof credential === "string" ? credential : credential.value;
  if (typeof value !== "string" || !value.trim()) throw invalid(`credentials.${name} has no value; set it, or leave it out`);
  return typeof credential === "string" ? credential : snake<Wire["Credential"]>(credential);
}

export function wireSpec(options: CreateOptions): Wire["SandboxSpec"] {
  const { key, template, image, from, keepRun, agent, repo, layout, size, ...others } = options;
  const { env, credentials, secretBindings, build: _build, onProgress: _, ...settings } = others;
  return {
    ...wireSettings("createSandbox", { ...settings, previewAccess: settings.previewAccess ?? "private" }),
    ...wireSize(size),
    key,
    from_template: template,
    image,
    from_snapshot: from === undefined ? undefined : idOf("from", from),
    keep_run: keepRun,
    agent,
    repo,
    layout,
    env_vars: defined("env", env),
    credentials: mapValues(defined("credentials", credentials), wireCredential),
    secrets: defined("secretBindings", secretBindings),
  };
}
