import type { Camel } from "./casing.ts";
import type { components, operations } from "./wire.ts";

/** The API's own shapes, as `native` sends and gets them. */
export type Wire = components["schemas"];

/** The JSON that an operation answers with. */
export type Answer<Name extends keyof operations> = operations[Name]["responses"] extends { 200: { content: { "application/json": infer Body } } }
  ? Body
  : never;

export type Query<Name extends keyof operations> = Camel<NonNullable<operations[Name]["parameters"]["query"]>>;

export interface CallOptions {
  signal?: AbortSignal;
}

export interface PageOptions extends CallOptions {
  /** Up to 200. Without it, a list is whole. */
  limit?: number;
  offset?: number;
}

/** Bytes to send. All but strings and arrays are streamed. */
export type Data = string | Uint8Array | ArrayBuffer | Blob | ReadableStream<Uint8Array> | AsyncIterable<Uint8Array | string>;

export type Access = Wire["Access"];
export type Agent = Camel<Wire["AgentSpec"]>;
export type Binding = Camel<Wire["Binding"]>;
export type BuildInfo = Camel<Wire["Build"]>;
export type BuildOutput = Camel<Wire["BuildOutput"]>;
export type Change = Camel<Answer<"listChanges">[number]>;
export type Credential = Camel<Wire["Credential"]>;
export type HistoryEvent = Camel<Wire["Event"]>;
export type Listener = Camel<Answer<"listListeners">[number]>;
export type NetworkEvent = Camel<Wire["NetworkEvent"]>;
export type NetworkRules = Camel<Wire["Network"]>;
export type PortInfo = Camel<Wire["Port"]>;
export type ProcessInfo = Camel<Wire["Process"]>;
export type Proposal = Camel<Wire["Proposal"]>;
export type Provider = Camel<Answer<"listProviders">[number]>;
export type Repo = Camel<Wire["Repo"]>;
/** A row of a try, or of a comparison. */
export type Result = Camel<Wire["Result"]>;
export type RunInfo = Camel<Wire["Run"]>;
export type RunEvent = Camel<Wire["RunEvent"]> & { text: string };
export type SandboxInfo = Camel<Omit<Wire["Sandbox"], "access_token">>;
export type SecretInfo = Camel<Wire["Secret"]>;
export type SnapshotInfo = Camel<Wire["Snapshot"]>;
export type TeamInfo = Camel<Omit<Wire["Team"], "api_key">>;
export type TemplateInfo = Camel<Wire["Template"]>;
export type TryInfo = Camel<Wire["Try"]>;
export type Usage = Camel<Answer<"getUsage">>;
