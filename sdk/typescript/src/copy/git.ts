// Asks git what it ignores and what it tracks.
import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join, relative, resolve } from "node:path";
import { invalid, type SandboxError } from "../errors.ts";
import { look, quote, textOf } from "./names.ts";

const patienceMs = 300_000;
// These would point git at another repository, as they do when the program runs in a hook.
const repositoryVariables = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

interface Outcome {
  /** The exit code, or else why there is none. */
  code: number | string;
  stdout: string;
  complaint: string;
}

/** The repository may have come from a sandbox, so its configuration gets no way to run a program: no file system monitor, and no transport. */
function git(dir: string, ...args: string[]): Promise<Outcome> {
  const kept = Object.entries(process.env).filter(([name]) => !repositoryVariables.includes(name));
  const env = { ...Object.fromEntries(kept), LC_ALL: "C", GIT_ALLOW_PROTOCOL: "none" };
  const options = { env, encoding: "buffer", timeout: patienceMs, maxBuffer: 1 << 28 } as const;
  return new Promise((done) => {
    execFile("git", ["-C", textOf(dir), "-c", "core.fsmonitor=", ...args], options, (error, stdout, stderr) => {
      const code = error ? (error.code ?? "killed") : 0;
      done({ code, stdout: stdout.toString("latin1"), complaint: stderr.toString().trim() || (error?.message ?? "") });
    });
  });
}

const failure = (dir: string, { complaint }: Outcome): SandboxError =>
  invalid(`git cannot say what it ignores in ${quote(dir)}: ${JSON.stringify(complaint)}; install git or put that right, or pass all: true`);

export async function isTracked(file: string): Promise<boolean> {
  const { code } = await git(dirname(file), "ls-files", "--error-unmatch", "--", `:(literal)${textOf(basename(file))}`);
  return code === 0;
}

/** Returns the top of the working tree that holds a directory, if one does. It needs git only if there is a .git. */
async function repositoryTop(dir: string): Promise<string | undefined> {
  for (let above = dir; !(await look(join(above, ".git"))); above = dirname(above)) {
    if (above === dirname(above)) return undefined;
  }
  const outcome = await git(dir, "rev-parse", "--is-inside-work-tree", "--show-cdup");
  if (outcome.code !== 0 && !outcome.complaint.includes("not a git repository")) throw failure(dir, outcome);
  const [inside, up = ""] = outcome.stdout.split("\n");
  return inside === "true" ? resolve(dir, up) : undefined;
}

/** Returns the paths, from a directory, of the files in it that git tracks. */
export async function listTracked(dir: string): Promise<string[]> {
  if ((await repositoryTop(dir)) === undefined) return [];
  const outcome = await git(dir, "ls-files", "-z", "--recurse-submodules");
  if (outcome.code !== 0) throw failure(dir, outcome);
  return outcome.stdout.split("\0").filter((name) => name !== "");
}

/** The paths include the directory itself if git ignores all that is in it. Git does not look into nested repositories. */
async function listIgnored(dir: string, ...options: string[]): Promise<Set<string>> {
  const outcome = await git(dir, ...options, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory");
  if (outcome.code !== 0) throw failure(dir, outcome);
  const names = outcome.stdout.split("\0").filter((name) => name !== "");
  return new Set(names.map((name) => resolve(dir, name)));
}

/** For a directory that is in no repository, git is lent an empty one. */
async function listIgnoredOutside(dir: string): Promise<Set<string>> {
  const empty = await mkdtemp(join(tmpdir(), "emberbox-git-"));
  try {
    const outcome = await git(dir, "init", "--quiet", "--bare", "--template=", empty);
    if (outcome.code !== 0) throw failure(dir, outcome);
    return await listIgnored(dir, "--git-dir", empty, "--work-tree", textOf(dir));
  } finally {
    await rm(empty, { recursive: true });
  }
}

/** Returns the paths that a repository which begins above a directory ignores in it, if there is such a repository. */
export async function ignoredFromAbove(dir: string): Promise<Set<string> | undefined> {
  const top = await repositoryTop(dir);
  if (top === undefined || top === dir) return undefined;
  const outcome = await git(top, "check-ignore", "--quiet", "--no-index", "--", `./${textOf(relative(top, dir))}`);
  if (outcome.code === 0) return new Set([dir]);
  if (outcome.code !== 1) throw failure(dir, outcome);
  return listIgnored(dir);
}

/** A repository has its own rules, and any other directory inherits them. Where there are none, a .gitignore counts as in a new repository. */
export async function ignoredIn(dir: string, inherited?: Set<string>): Promise<Set<string> | undefined> {
  if ((await look(join(dir, ".git"))) && (await repositoryTop(dir)) === dir) return listIgnored(dir);
  if (!inherited && (await look(join(dir, ".gitignore")))) return listIgnoredOutside(dir);
  return inherited;
}
