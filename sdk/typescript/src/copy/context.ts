// The local side of a build: which file of a directory describes it, and which files it gets.
import { readdir, readFile, stat } from "node:fs/promises";
import { isAbsolute, join, posix, relative, resolve, sep } from "node:path";
import { invalid } from "../errors.ts";
import type { Wire } from "../types.ts";
import { Dockerignore } from "./dockerignore.ts";
import { quote, toName } from "./names.ts";
import { type Plan, planUpload, type Rules } from "./plan.ts";

const maxBytes = 2 * 2 ** 30;
const maxEntries = 500_000;
const maxDockerfileBytes = 256 << 10;

/** The file that describes a build, if any does, by its path from the context's top. */
export interface Source {
  dockerfile?: string;
  devcontainer?: string;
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
  const own = dockerfile && resolve(context, `${dockerfile}.dockerignore`);
  const file = own && (await isFile(own)) ? own : join(context, ".dockerignore");
  return new Dockerignore((await isFile(file)) ? await readFile(file, "utf8") : "", file);
}

/** The server reads a dev container's files from the context, and a .dockerignore often lists them. */
async function keepDevcontainer(context: string, path: string, dockerignore: Dockerignore): Promise<void> {
  if (path.startsWith("../") || isAbsolute(path)) throw invalid(`devcontainer must be inside the context, unlike ${JSON.stringify(path)}`);
  const folder = posix.dirname(path);
  dockerignore.keep(folder === "." ? path : folder);
  for (const [, dockerfile = ""] of (await readFile(join(context, path), "utf8")).matchAll(/"dockerfile"\s*:\s*"([^"]+)"/gi)) {
    dockerignore.keep(posix.join(folder, dockerfile));
  }
}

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

export function checkLimits(plan: Plan): void {
  const refusal = (fault: string, largest: string) =>
    invalid(
      `the context ${quote(plan.dir)} has ${fault}, so nothing was uploaded; its largest parts are ${largest}; list what the build does not need in .dockerignore`,
    );
  if (plan.names.length > maxEntries) {
    const count = (entries: number) => `${entries.toLocaleString("en")} entries`;
    throw refusal(
      `over ${count(maxEntries)}`,
      heaviest(plan, () => 1, count),
    );
  }
  if (bytesIn(plan) > maxBytes) {
    const largest = heaviest(plan, (index) => plan.sizes[index] ?? 0, inMiB);
    throw refusal(`${inMiB(bytesIn(plan))}, and 2 GiB is the most`, largest);
  }
}

/** Lists what a build gets: all but what .dockerignore names, and for a dev container, what git ignores. */
export async function planContext(context: string, source: Source, rules: Pick<Rules, "all" | "exclude" | "allowSecrets" | "signal">): Promise<Plan> {
  const { devcontainer } = source;
  const dockerignore = await readDockerignore(context, source);
  if (devcontainer) await keepDevcontainer(context, devcontainer, dockerignore);
  const plan = await planUpload(context, { ...rules, all: rules.all || !devcontainer, dockerignore, needed: toName(devcontainer ?? ""), maxEntries });
  checkLimits(plan);
  return plan;
}
