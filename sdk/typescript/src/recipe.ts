// What the description of a build becomes on the wire.
import type { Api } from "./api.ts";
import { type Camel, snake } from "./casing.ts";
import { type Upload, uploadContext } from "./context.ts";
import { checkDirectory, findDevcontainer, findSource, locate, planContext, readDockerfile, type Source } from "./copy/context.ts";
import type { Plan } from "./copy/plan.ts";
import { invalid, localFailure } from "./errors.ts";
import { defined, idOf, refuseUnknown } from "./options.ts";
import type { Agent, Wire } from "./types.ts";

/** What to build. It starts from one of `image`, `template`, `from`, `dockerfile`, `dockerfileText` and `devcontainer`, or from what `context` has. */
export interface Recipe {
  /** An OCI image. */
  image?: string;
  template?: string;
  /** A snapshot, or its id or name. The build gets its files, but not its processes. */
  from?: string | { id: string };
  /** The local directory whose files the build may copy. If nothing else says what to start from, its Dockerfile or else its dev container does. */
  context?: string;
  /** The path of a Dockerfile, from the top of `context`. */
  dockerfile?: string;
  dockerfileText?: string;
  /** The path of a devcontainer.json, from the top of `context`. With true it is looked for, even if there is a Dockerfile. */
  devcontainer?: string | boolean;
  /** The Dockerfile's stage to build. The default is the last. */
  target?: string;
  /** Values for the Dockerfile's `ARG`. */
  buildArgs?: Record<string, string | undefined>;
  /** A string is a script to run. `{ copy: { from, to } }` copies from `context`. */
  steps?: (string | Camel<Wire["Step"]>)[];
  agent?: Agent;
  /** Left running in every sandbox. */
  startCommand?: string;
  /** Make the image's `ENTRYPOINT` and `CMD` the start command. */
  useEntrypoint?: boolean;
  /** Tried until it exits with 0, before the snapshot is taken. */
  readyCommand?: string;
  /** Where steps and commands start, and which home root has. */
  layout?: Wire["BuildSpec"]["layout"];
  /** Published in every sandbox. */
  ports?: readonly number[];
  /** Names in the vault, by variable. Only the build can use them. */
  secretBindings?: Record<string, string>;
  /** More for `context` to leave out, written as for `files.uploadDir`. */
  exclude?: readonly string[];
  /** Give a dev container what git ignores too. */
  all?: boolean;
  /** Upload a `.env` or a `.git/config` even if it holds a key. */
  allowSecrets?: boolean;
}

async function chooseSource({ image, template, from, context, dockerfile, dockerfileText, devcontainer }: Recipe): Promise<Source> {
  const sources = Object.entries({ image, template, from, dockerfile, dockerfileText, devcontainer: devcontainer || undefined });
  const named = sources.filter(([, value]) => value !== undefined).map(([name]) => name);
  if (named.length > 1) throw invalid(`a build starts from one thing; give only one of ${named.join(" and ")}`);
  if (String(dockerfile).includes("\n")) throw invalid("dockerfile is a path; give its text as dockerfileText");
  if (context === undefined) {
    if (dockerfile !== undefined || devcontainer) throw invalid(`${named[0]} is a file of the context; give that directory too, as in context: "."`);
    return {};
  }
  await checkDirectory(context);
  if (named.length === 0) return findSource(context);
  if (dockerfile !== undefined) return { dockerfile: await locate(context, "dockerfile", dockerfile) };
  if (!devcontainer) return {};
  const path = devcontainer === true ? await findDevcontainer(context) : await locate(context, "devcontainer", devcontainer);
  if (!path) throw invalid(`${JSON.stringify(context)} has no .devcontainer/devcontainer.json; give devcontainer the path of that file`);
  return { devcontainer: path };
}

async function wireDockerfile({ context = "", dockerfileText, target, buildArgs }: Recipe, source: Source): Promise<Wire["Dockerfile"] | undefined> {
  const how = { target, args: defined("buildArgs", buildArgs) };
  if (source.dockerfile) return { ...(await readDockerfile(context, source.dockerfile)), ...how };
  if (dockerfileText !== undefined) return { text: dockerfileText, ...how };
  if (target || Object.keys(buildArgs ?? {}).length > 0) throw invalid("target and buildArgs are for a Dockerfile; a dev container has them in its own file");
  return undefined;
}

/** Returns a recipe's spec, and what its context would hold. It needs no server. */
export async function prepare(recipe: Recipe, signal?: AbortSignal): Promise<{ spec: Wire["BuildSpec"]; plan?: Plan }> {
  const { image, template, from, steps, agent, startCommand, useEntrypoint, readyCommand, layout, ports, secretBindings, ...local } = recipe;
  const { context, dockerfile, dockerfileText, devcontainer, target, buildArgs, exclude, all, allowSecrets, ...rest } = local;
  refuseUnknown(rest, "a build");
  const source = await chooseSource(recipe);
  const spec: Wire["BuildSpec"] = {
    from: image,
    from_template: template,
    from_snapshot: from === undefined ? undefined : idOf("from", from),
    dockerfile: await wireDockerfile(recipe, source),
    devcontainer: source.devcontainer,
    steps: steps?.map((step) => (typeof step === "string" ? { run: step } : snake<Wire["Step"]>(step))),
    agent,
    start_cmd: startCommand,
    use_entrypoint: useEntrypoint,
    ready_cmd: readyCommand,
    layout,
    ports: ports?.slice(),
    secrets: defined("secretBindings", secretBindings),
  };
  const copies = spec.steps?.flatMap((step) => step.copy?.from ?? []) ?? [];
  if (context === undefined) {
    if (copies.length > 0) throw invalid('a copy step needs the directory that it copies from, as in context: "."');
    return { spec };
  }
  const seesAll = spec.dockerfile !== undefined || spec.devcontainer !== undefined;
  if (!seesAll && copies.length === 0) throw invalid('nothing copies from context; add a step such as { copy: { from: ".", to: "/workspace" } }');
  return { spec, plan: await planContext(context, source, { copies: seesAll ? undefined : copies, exclude, all, allowSecrets, signal }) };
}

/** Returns a recipe's spec, once the server has its context. */
export async function wireRecipe(api: Api, recipe: Recipe, upload: Upload): Promise<Wire["BuildSpec"]> {
  if (typeof recipe !== "object" || recipe === null) throw invalid('build must be an object, such as { context: "." }');
  const { spec, plan } = await prepare(recipe, upload.signal).catch(localFailure);
  return { ...spec, context: plan && (await uploadContext(api, plan, upload).catch(localFailure)) };
}
