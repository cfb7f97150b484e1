import assert from "node:assert/strict";
import { test } from "node:test";
import { Emberbox } from "@emberbox/sdk";
import { eventually, fails } from "./helpers.ts";

const { webhooks, secrets } = new Emberbox();

test("a webhook is added, tested, sent an event twice and removed", async () => {
  const added = await webhooks.create("from TypeScript", "https://good.test/typescript", { events: ["secret.created"] });
  assert.match(added.secret, /^whsec_/);
  assert.equal((await webhooks.test(added.name)).responseStatus, 200);

  await secrets.create("announced", "a-made-up-key", { hosts: ["good.test"] });
  await secrets.delete("announced");
  await eventually("the event is delivered", async () => (await webhooks.deliveries(added.id, { status: "delivered" })).length === 2);
  const [newest] = await webhooks.deliveries(added.id, { limit: 1 });
  assert.deepEqual([newest.type, newest.event.metadata.secret_name], ["secret.created", "announced"]);
  assert.equal((await webhooks.resend(added.id, newest.id)).attempts, 2);
  assert.equal((await webhooks.get(added.name)).latestDelivery.id, newest.id);
  assert.ok((await webhooks.list()).some(({ origin }) => origin === "https://good.test"));

  await webhooks.delete(added.name);
  await fails(webhooks.get(added.id), "not_found");
  await fails(webhooks.create("unset", undefined), "invalid_argument", /no URL/);
  await fails(webhooks.create("misspelt", "https://good.test", { event: ["all"] }), "invalid_argument", /no option "event"/);
});
