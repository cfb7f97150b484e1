// Makes a sandbox, finds it again, and kills it.
import assert from "node:assert/strict";
import { Sandbox } from "e2b";

const sandbox = await Sandbox.create();
try {
  const again = await Sandbox.connect(sandbox.sandboxId);
  assert(await again.isRunning());
  console.log(sandbox.sandboxDomain);
} finally {
  await sandbox.kill();
}
