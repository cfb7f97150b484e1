// The local side of a build: which file of a directory describes it, and which files it gets.
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { isAbsolute, join, posix, relative, resolve, sep } from "node:path";
import { invalid, type SandboxError } from "../errors.ts";
import type { Wire } from "../types.ts";
import { Dockerignore } from "./dockerignore.ts";
import { listTracked } from "./git.ts";
import { look, quote, textOf, toName } from "./names.ts";
import { type Plan, planUpload, type Rules } from "./plan.ts";

const maxBytes = 2 * 2 ** 30;
const maxEntries = 500_000;
const maxDockerfileBytes = 256 << 10;

/** The file that describes a build, if any does, by its path from the context's top. */
export interface Source {
  dockerfile?: string;
  devcontainer?: string;
}

export interface Selection extends Pick<Rules, "all" | "exclude" | "allowSecrets" | "signal"> {
  /** The patterns of the copy steps, if nothing else reads the context. */
  copies?: string[];
}

const describe = (path: string) => stat(path).catch(() => undefined);
const isFile = async (path: string): Promise<boolean> => (await describe(path))?.isFile() ?? false;

export async function checkDirectory(context: string): Promise<void> {
  if (typeof context !== "string" || !(await describe(context))?.isDirectory()) {
    throw invalid(`context must be the path of a directory, unlike ${JSON.stringify(context)}`);
  }
}

/** Returns the path of a file from the context's top. */
export async function locate(context: string, option: string, path: string): Promise<string> {
  if (typeof path !== "string" || !(await isFile(resolve(context, path)))) {
    throw invalid(`${option} must be the path of a file, from the top of the context ${JSON.stringify(context)}, unlike ${JSON.stringify(path)}`);
  }
  return relative(context, resolve(context, path)).replaceAll(sep, "/");
}

export async function findDevcontainer(context: string): Promise<string | undefined> {
  for (const path of [".devcontainer/devcontainer.json", ".devcontainer.json"]) {
    if (await isFile(join(context, path))) return path;
  }
  const found: string[] = [];
  for (const folder of await readdir(join(context, ".devcontainer")).catch(() => [])) {
    const path = `.devcontainer/${folder}/devcontainer.json`;
    if (await isFile(join(context, path))) found.push(path);
  }
  if (found.length > 1) throw invalid(`${JSON.stringify(context)} has several dev containers; give devcontainer one of ${found.sort().join(", ")}`);
  return found[0];
}

/** Finds a Dockerfile at the top, or else a dev container. */
export async function findSource(context: string): Promise<Source> {
  if (await isFile(join(context, "Dockerfile"))) return { dockerfile: "Dockerfile" };
  const devcontainer = await findDevcontainer(context);
  if (devcontainer) return { devcontainer };
  throw invalid(`${JSON.stringify(context)} has no Dockerfile and no dev container; give dockerfile, devcontainer, image or template`);
}

export async function readDockerfile(context: string, name: string): Promise<Wire["Dockerfile"]> {
  const path = resolve(context, name);
  if ((await stat(path)).size > maxDockerfileBytes) throw invalid(`${JSON.stringify(name)} is over 256 KiB; move long scripts into files, and COPY them`);
  const content = await readFile(path);
  try {
    return { text: new TextDecoder("utf-8", { fatal: true }).decode(content), name };
  } catch (error) {
    throw invalid(`${JSON.stringify(name)} is not UTF-8; save it as UTF-8`, error);
  }
}

/** As under Docker, a Dockerfile's own ignore file takes the place of the context's. */
async function readDockerignore(context: string, { dockerfile }: Source): Promise<Dockerignore> {
  const read = async (file: string) => new Dockerignore((await isFile(file)) ? await readFile(file, "utf8") : "", file);
  const own = dockerfile && resolve(context, `${dockerfile}.dockerignore`);
  if (!own || !(await isFile(own))) return read(join(context, ".dockerignore"));
  const dockerignore = await read(own);
  // The builder would apply the context's file, if it found that there.
  dockerignore.add("ignore", ".dockerignore");
  return dockerignore;
}

/** A .dockerignore is written for an image. It often lists what git tracks, which a workspace needs, and the files that the server must read. */
async function keepDevcontainer(context: string, path: string, dockerignore: Dockerignore): Promise<void> {
  if (path.startsWith("../") || isAbsolute(path)) throw invalid(`devcontainer must be inside the context, unlike ${JSON.stringify(path)}`);
  const folder = posix.dirname(path);
  dockerignore.add("keep", folder === "." ? path : folder);
  dockerignore.spare(".dockerignore");
  for (const [, dockerfile = ""] of (await readFile(join(context, path), "utf8")).matchAll(/"dockerfile"\s*:\s*"([^"]+)"/gi)) {
    dockerignore.spare(posix.join(folder, dockerfile));
  }
  for (const name of await listTracked(toName(await realpath(context)))) dockerignore.spare(textOf(name));
}

const inEntries = (count: number): string => `${count.toLocaleString("en")} entries`;
export const inMiB = (bytes: number): string => `${Math.ceil(bytes / 2 ** 20).toLocaleString("en")} MiB`;
export const bytesIn = (plan: Plan): number => plan.sizes.reduce((sum, size) => sum + size, 0);

/** Names the five heaviest things at the top of a plan. */
function heaviest({ names }: Plan, weigh: (index: number) => number, show: (weight: number) => string): string {
  const weights = new Map<string, number>();
  for (const [index, name] of names.entries()) {
    const [top = ""] = name.split("/", 1);
    weights.set(top, (weights.get(top) ?? 0) + weigh(index));
  }
  const worst = [...weights].sort(([, a], [, b]) => b - a).slice(0, 5);
  return worst.map(([name, weight]) => `${quote(name)} (${show(weight)})`).join(", ");
}

const tooLarge = (plan: Plan, fault: string, largest: string): SandboxError =>
  invalid(
    `the context ${quote(plan.dir)} has ${fault}, so nothing was uploaded; ` +
      `its largest parts are ${largest}; list what the build does not need in .dockerignore`,
  );

export function checkLimits(plan: Plan): void {
  if (plan.names.length > maxEntries) {
    const largest = heaviest(plan, () => 1, inEntries);
    throw tooLarge(plan, `over ${inEntries(maxEntries)}`, largest);
  }
  if (bytesIn(plan) > maxBytes) {
    const largest = heaviest(plan, (index) => plan.sizes[index] ?? 0, inMiB);
    throw tooLarge(plan, `${inMiB(bytesIn(plan))}, and 2 GiB is the most`, largest);
  }
}

/** Plans only what some copy steps name. If they name a link, which may lead anywhere in the context, it returns nothing. */
async function planCopies(context: string, patterns: string[], rules: Rules): Promise<Plan | undefined> {
  const cleaned = patterns.map((pattern) => posix.join(".", String(pattern).trim(), "."));
  if (cleaned.includes(".")) return undefined;
  const others = new Dockerignore(["*", ...cleaned.map((pattern) => `!${pattern}`)].join("\n"), "the copy steps");
  const plan = await planUpload(context, { ...rules, isWanted: (name) => !others.ignores(textOf(name)) || others.mayKeepUnder(textOf(name)) });
  const depth = Math.max(...cleaned.map((pattern) => pattern.split("/").length));
  for (const name of plan.names) {
    if (name.split("/").length <= depth && (await look(join(plan.dir, name)))?.isSymbolicLink()) return undefined;
  }
  return plan;
}

/** Lists what a build gets: all but what .dockerignore names, and for a dev container, what git ignores. */
export async function planContext(context: string, source: Source, { copies, ...options }: Selection): Promise<Plan> {
  const { devcontainer } = source;
  const dockerignore = await readDockerignore(context, source);
  if (devcontainer) await keepDevcontainer(context, devcontainer, dockerignore);
  const all = options.all || !devcontainer;
  const isWanted = (name: string) => all || posix.basename(name) !== ".git";
  const rules = { ...options, all, dockerignore, isWanted, needed: toName(devcontainer ?? ""), maxEntries };
  const plan = (copies && (await planCopies(context, copies, rules))) ?? (await planUpload(context, rules));
  checkLimits(plan);
  return plan;
}
