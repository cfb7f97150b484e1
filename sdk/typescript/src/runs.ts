import { route } from "./api.ts";
import { type AgentRun, agentJob } from "./jobs.ts";
import { Part } from "./link.ts";
import { Run } from "./run.ts";
import type { CallOptions, PageOptions, RunInfo, Wire } from "./types.ts";

/** The prompts that a sandbox's agent has had. In place of an id, each takes `latest`. */
export class Runs extends Part {
  list({ signal, ...query }: PageOptions = {}): Promise<RunInfo[]> {
    return this.call<Wire["Run"][]>("GET", "/runs", { query, signal });
  }

  async get(id: string, { signal }: CallOptions = {}): Promise<RunInfo> {
    return this.call<Wire["Run"]>("GET", route`/runs/${id}`, { signal });
  }

  /** Starts a run that takes up one that was interrupted, cancelled or failed. */
  continue(id: string, { signal }: CallOptions = {}): AgentRun {
    const start = async () => agentJob(await this.link(signal), (await this.call<Wire["Run"]>("POST", route`/runs/${id}/continue`, {})).id);
    return new Run(start(), signal);
  }
}
