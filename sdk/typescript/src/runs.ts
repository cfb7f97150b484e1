import { route } from "./api.ts";
import { type AgentOptions, type AgentRun, agentJob, wireAgentOptions } from "./jobs.ts";
import { Part } from "./link.ts";
import { Run } from "./run.ts";
import type { CallOptions, PageOptions, RunInfo, Wire } from "./types.ts";

/** The prompts that a sandbox's agent has had. In place of an id, each takes `latest`. */
export class Runs extends Part {
  list({ signal, ...query }: PageOptions = {}): Promise<RunInfo[]> {
    return this.call<Wire["Run"][]>("GET", "/runs", { query, signal });
  }

  /** The runs from before this sandbox was forked, newest first. Each names the sandbox that it ran in. */
  inherited({ signal, ...page }: PageOptions = {}): Promise<RunInfo[]> {
    return this.call<Wire["Run"][]>("GET", "/runs", { query: { ...page, before_fork: true }, signal });
  }

  async get(id: string, { signal }: CallOptions = {}): Promise<RunInfo> {
    return this.call<Wire["Run"]>("GET", route`/runs/${id}`, { signal });
  }

  /** Starts a run that takes up one that was interrupted, cancelled or failed, which works once. Each part of `budget` replaces that run's. */
  continue(id: string, { signal, budget }: CallOptions & Pick<AgentOptions, "budget"> = {}): AgentRun {
    const start = async () => {
      const link = await this.link(signal);
      const json = wireAgentOptions("continue", { budget });
      return agentJob(link, (await this.call<Wire["Run"]>("POST", route`/runs/${id}/continue`, { json })).id);
    };
    return new Run(start(), signal);
  }
}
