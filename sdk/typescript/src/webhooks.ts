import { type Api, route } from "./api.ts";
import type { Camel } from "./casing.ts";
import { invalid } from "./errors.ts";
import { refuseUnknown } from "./options.ts";
import type { CallOptions, Query, Wire } from "./types.ts";

export type WebhookInfo = Camel<Omit<Wire["Webhook"], "secret">>;
export type Delivery = Camel<Wire["Delivery"]>;
/** What a receiver is sent, in the standard format. */
export type WebhookPayload = Wire["WebhookPayload"];

export interface WebhookOptions extends Pick<Wire["WebhookSpec"], "events" | "format">, CallOptions {}

/** The team's webhooks, each found by its name or id. Every call needs an admin. */
export class Webhooks {
  readonly #api: Api;

  /** @internal */
  constructor(api: Api) {
    this.#api = api;
  }

  /** Adds a webhook. No later call returns its signing secret. */
  async create(name: string, url: string | undefined, { events, format, signal, ...rest }: WebhookOptions = {}): Promise<WebhookInfo & { secret: string }> {
    refuseUnknown(rest, "webhooks.create");
    if (!url) throw invalid("the webhook has no URL");
    return this.#api.camel<Wire["Webhook"] & { secret: string }>("POST", "/webhooks", { json: { name, url, events, format }, signal });
  }

  async get(name: string, { signal }: CallOptions = {}): Promise<WebhookInfo> {
    return this.#api.camel<Wire["Webhook"]>("GET", route`/webhooks/${name}`, { signal });
  }

  list({ signal }: CallOptions = {}): Promise<WebhookInfo[]> {
    return this.#api.camel<Wire["Webhook"][]>("GET", "/webhooks", { signal });
  }

  /** Removes a webhook, with its deliveries. */
  async delete(name: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#api.json("DELETE", route`/webhooks/${name}`, { signal });
  }

  /** Sends a test now. The delivery has an `error` unless the receiver took it. */
  async test(name: string, { signal }: CallOptions = {}): Promise<Delivery> {
    return this.#api.camel<Wire["Delivery"]>("POST", route`/webhooks/${name}/test`, { signal });
  }

  /** Lists up to 200 deliveries, newest first. */
  async deliveries(name: string, { signal, ...query }: Query<"listDeliveries"> & CallOptions = {}): Promise<Delivery[]> {
    return this.#api.camel<Wire["Delivery"][]>("GET", route`/webhooks/${name}/deliveries`, { query, signal });
  }

  /** Makes one more attempt at a delivery now. It has an `error` unless the receiver took it. */
  async resend(name: string, deliveryId: string, { signal }: CallOptions = {}): Promise<Delivery> {
    return this.#api.camel<Wire["Delivery"]>("POST", route`/webhooks/${name}/deliveries/${deliveryId}/resend`, { signal });
  }
}
