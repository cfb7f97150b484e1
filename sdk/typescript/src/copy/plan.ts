import { lstat, readdir, realpath } from "node:fs/promises";
import { join, posix } from "node:path";
import { checkSignal } from "../waiting.ts";
import type { Dockerignore } from "./dockerignore.ts";
import { ignoredFromAbove, ignoredIn } from "./git.ts";
import { refuseSecrets } from "./keys.ts";
import { bytesOf, excluder, textOf, toName } from "./names.ts";

/** What an upload will send. It is made first, so that a refusal comes before any write. Each directory comes before what it holds. */
export interface Plan {
  dir: string;
  names: string[];
  /** The bytes of each name's content. */
  sizes: number[];
  ignored: string[];
  special: string[];
}

export interface Rules {
  all?: boolean;
  exclude?: readonly string[];
  allowSecrets?: boolean;
  signal?: AbortSignal;
  dockerignore?: Dockerignore;
  /** If given, only what it says yes to is sent. */
  isWanted?: (name: string) => boolean;
  /** A file that is sent even if git ignores it, or its directory. */
  needed?: string;
  /** The plan is left unfinished once it has more names than this. */
  maxEntries?: number;
}

export async function planUpload(local: string, rules: Rules): Promise<Plan> {
  const { all, exclude = [], allowSecrets, signal, dockerignore, isWanted = () => true, needed = "", maxEntries = Number.POSITIVE_INFINITY } = rules;
  const isExcluded = excluder(exclude);
  const plan: Plan = { dir: toName(await realpath(local)), names: [], sizes: [], ignored: [], special: [] };
  const fromAbove = all ? undefined : await ignoredFromAbove(plan.dir);
  // A directory that is named is copied, and whole if git ignores it.
  const asksGit = !all && !fromAbove?.has(plan.dir);

  async function walk(relative: string, inherited?: Set<string>): Promise<void> {
    checkSignal(signal);
    const dir = join(plan.dir, relative);
    const entries = await readdir(bytesOf(dir), "latin1");
    const ignored = asksGit ? await ignoredIn(dir, inherited) : undefined;
    for (const entry of entries.sort()) {
      if (plan.names.length > maxEntries) return;
      const name = posix.join(relative, entry);
      const path = join(dir, entry);
      const isListed = dockerignore?.ignores(textOf(name));
      if (isExcluded(name) || !isWanted(name) || (isListed && !dockerignore?.mayKeepUnder(textOf(name)))) continue;
      if (ignored?.has(path) && !`${needed}/`.startsWith(`${name}/`)) {
        plan.ignored.push(name);
        continue;
      }
      const info = await lstat(bytesOf(path));
      if (isListed && !info.isDirectory()) continue;
      if (!info.isFile() && !info.isDirectory() && !info.isSymbolicLink()) {
        plan.special.push(name);
        continue;
      }
      if (!allowSecrets) await refuseSecrets(path);
      plan.names.push(name);
      plan.sizes.push(info.isFile() ? info.size : 0);
      if (info.isDirectory()) await walk(name, ignored);
      // A directory that .dockerignore lists stays only for the sake of what an exception keeps in it.
      if (isListed && plan.names.at(-1) === name) {
        plan.names.pop();
        plan.sizes.pop();
      }
    }
  }

  await walk("", fromAbove);
  return plan;
}
