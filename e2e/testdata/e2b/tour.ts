// Uses every kind of host that E2B's SDK talks to: the API, a sandbox's daemon, a signed URL and a port.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Sandbox } from "e2b";

const patienceMs = 170_000;

async function awaitPage(url: string): Promise<string> {
  const signal = AbortSignal.timeout(patienceMs);
  for (;;) {
    const page = await fetch(url, { signal });
    const text = await page.text();
    if (page.status !== 502) return text;
    await sleep(200);
  }
}

const sandbox = await Sandbox.create({ envs: { WORD: "toured" } });
try {
  const server = await sandbox.commands.run("python3 -m http.server 8000", { background: true, timeoutMs: 0 });
  await server.disconnect();
  await sandbox.commands.run("printf $WORD > page.txt", { timeoutMs: patienceMs });
  const again = await Sandbox.connect(sandbox.sandboxId);
  assert.equal(await again.files.read("page.txt"), "toured");

  const body = new FormData();
  body.set("file", new Blob(["sent"]));
  assert((await fetch(await sandbox.uploadUrl("sent.txt"), { method: "POST", body })).ok);
  const signed = await sandbox.downloadUrl("sent.txt", { useSignatureExpiration: 600 });
  assert.equal(await (await fetch(signed)).text(), "sent");
  assert.equal((await fetch(signed.replace("sent.txt", "page.txt"))).status, 401);

  console.log(await awaitPage(`https://${sandbox.getHost(8000)}/page.txt`));
} finally {
  await sandbox.kill();
}
