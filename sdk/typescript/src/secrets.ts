import { type Api, route } from "./api.ts";
import { snake } from "./casing.ts";
import { invalid } from "./errors.ts";
import { Part } from "./link.ts";
import type { Answer, Binding, CallOptions, Credential, NetworkEvent, PageOptions, Provider, Query, SecretInfo, Wire } from "./types.ts";

export interface SecretOptions extends Omit<Credential, "value">, CallOptions {
  /** Agents get this key for its provider, where the team has several. An endpoint that is the default comes before all keys. */
  default?: boolean;
}

export type SecretUpdate = Pick<SecretOptions, "accessKeyId" | "sessionToken" | "default" | "signal"> & { value?: string };

/** The team's vault. No call returns a value. */
export class Secrets {
  readonly #api: Api;

  /** @internal */
  constructor(api: Api) {
    this.#api = api;
  }

  /** A well-known name implies its provider. Any other needs `provider`, `hosts`, or a model `endpoint`, which may have `noKey`. */
  async create(name: string, value: string | undefined, { signal, ...options }: SecretOptions = {}): Promise<SecretInfo> {
    if (!value && !options.endpoint?.noKey) throw invalid(`the secret ${name} has no value`);
    return this.#api.camel<Wire["Secret"]>("POST", "/secrets", { json: { ...snake<object>(options), name, value: value ?? "" }, signal });
  }

  /** Rotates a secret, or makes it the default. Sandboxes need not be touched. */
  async update(name: string, { signal, ...update }: SecretUpdate): Promise<SecretInfo> {
    if ("value" in update && !update.value) throw invalid(`the secret ${name} has no new value`);
    return this.#api.camel<Wire["Secret"]>("PATCH", route`/secrets/${name}`, { json: snake(update), signal });
  }

  async get(name: string, { signal }: CallOptions = {}): Promise<SecretInfo> {
    return this.#api.camel<Wire["Secret"]>("GET", route`/secrets/${name}`, { signal });
  }

  /** Lists the vault, or with `revoked`, the secrets that it no longer has. */
  list({ signal, ...query }: PageOptions & { revoked?: boolean } = {}): Promise<SecretInfo[]> {
    return this.#api.camel<Wire["Secret"][]>("GET", "/secrets", { query, signal });
  }

  /** Revokes a secret, and cuts the connections that used it. */
  async delete(name: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#api.json("DELETE", route`/secrets/${name}`, { signal });
  }

  /** Lists the requests that used a secret, or tried to, newest first. It works for a revoked one too. */
  async audit(name: string, { signal, ...query }: Query<"secretAudit"> & CallOptions = {}): Promise<NetworkEvent[]> {
    return this.#api.camel<Wire["NetworkEvent"][]>("GET", route`/secrets/${name}/audit`, { query, signal });
  }

  providers({ signal }: CallOptions = {}): Promise<Provider[]> {
    return this.#api.camel<Answer<"listProviders">>("GET", "/providers", { signal });
  }
}

/** The vault's secrets that one sandbox may use. */
export class Bindings extends Part {
  /** Gives commands that start later a stand-in for the secret, in a variable. */
  bind(variable: string, secret: string = variable, { signal }: CallOptions = {}): Promise<Binding> {
    return this.call<Wire["Binding"]>("POST", "/secrets", { json: { env_key: variable, secret_name: secret }, signal });
  }

  async unbind(variable: string, { signal }: CallOptions = {}): Promise<void> {
    await this.call("DELETE", route`/secrets/${variable}`, { signal });
  }
}
