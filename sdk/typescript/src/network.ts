import { type Camel, camel } from "./casing.ts";
import { orMissing } from "./errors.ts";
import { Part } from "./link.ts";
import type { Answer, CallOptions, NetworkEvent, NetworkRules, Proposal, Wire } from "./types.ts";

export interface NetworkFilter extends CallOptions {
  kind?: NetworkEvent["kind"] | NetworkEvent["kind"][];
  verdict?: NetworkEvent["verdict"];
  since?: Date;
}

const pageRows = 200;

const queryOf = ({ kind = ["lookup", "connection", "request"], verdict, since }: NetworkFilter) => ({ kind: [kind].flat().join(), verdict, since });

export interface LogOptions extends NetworkFilter {
  limit?: number;
}

/** @internal */
export async function newestRows(
  { limit = pageRows, ...filter }: LogOptions,
  read: (query: object) => Promise<Camel<Answer<"networkLog">>>,
): Promise<NetworkEvent[]> {
  const rows: NetworkEvent[] = [];
  for (let before: string | null = null; ; ) {
    const page = await read({ ...queryOf(filter), before, limit: Math.min(limit - rows.length, pageRows) });
    rows.push(...page.data);
    if (!page.hasMore || rows.length >= limit) return rows;
    before = page.nextCursor;
  }
}

/** What a sandbox may reach, and what it has tried to. */
export class Network extends Part {
  /** Adds to the allow list. The first rule closes all else. */
  allow(rules: string | readonly string[], { signal }: CallOptions = {}): Promise<NetworkRules> {
    return this.call<Wire["Network"]>("POST", "/network/allow", { json: { rules: [rules].flat() }, signal });
  }

  /** Takes rules out of the allow list, or denies addresses. */
  deny(rules: string | readonly string[], { signal }: CallOptions = {}): Promise<NetworkRules> {
    return this.call<Wire["Network"]>("POST", "/network/deny", { json: { rules: [rules].flat() }, signal });
  }

  /** Takes rules off either list, also one that a wider rule covers. Removing the last allowed rule closes the network. */
  remove(rules: string | readonly string[], { signal }: CallOptions = {}): Promise<NetworkRules> {
    return this.call<Wire["Network"]>("POST", "/network/remove", { json: { rules: [rules].flat() }, signal });
  }

  /** Proposes an allow list from the log, and changes nothing. The guest chose these hosts, so read them before you `lock`. */
  propose({ signal }: CallOptions = {}): Promise<Proposal> {
    return this.call<Wire["Proposal"]>("GET", "/network/proposal", { signal });
  }

  /** Replaces the allow list, also of a paused sandbox. `[]` closes all but the agent's model. */
  lock(rules: string | readonly string[], { signal }: CallOptions = {}): Promise<NetworkRules> {
    return this.call<Wire["Network"]>("POST", "/network/lock", { json: { rules: [rules].flat() }, signal });
  }

  /** Returns the newest rows of the log, newest first: 200, or `limit`. */
  log(filter: LogOptions = {}): Promise<NetworkEvent[]> {
    return newestRows(filter, (query) => this.call<Answer<"networkLog">>("GET", "/network", { query, signal: filter.signal }));
  }

  /** Yields rows as they come, from now or from `since`, until the sandbox is deleted. */
  async *follow(filter: NetworkFilter = {}): AsyncGenerator<NetworkEvent> {
    const { signal } = filter;
    const { api, path } = await this.link(signal);
    // With a fixed start, a reconnection before the first row misses none.
    const after = filter.since ? undefined : ((await this.log({ limit: 1, signal }))[0]?.id ?? 0);
    const deleted = async () => !(await api.json("GET", path, { signal }).catch(orMissing));
    const query = { ...queryOf(filter), after, follow: true };
    for await (const row of api.follow<Wire["NetworkEvent"]>(`${path}/network`, { query, signal }, deleted)) yield camel(row);
  }
}
