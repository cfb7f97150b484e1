// A program written for Superserve, which knows nothing of Emberbox. Its arguments are a part to run and what that needs.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { BuildError, NotFoundError, Provider, Sandbox, Secret, Template, ValidationError } from "@superserve/sdk";

const patient = { timeoutMs: 170_000 };

async function sh(sandbox: Sandbox, command: string): Promise<string> {
  const { stdout, stderr, exitCode } = await sandbox.commands.run(command, patient);
  assert.equal(exitCode, 0, `${command}: ${stderr}`);
  return stdout.trim();
}

async function until(done: () => Promise<boolean>): Promise<void> {
  const signal = AbortSignal.timeout(patient.timeoutMs);
  while (!(await done())) await setTimeout(50, undefined, { signal });
}

async function build(name: string, from: string): Promise<void> {
  const size = { memoryMib: 256, diskMib: 2048 };
  const template = await Template.create({
    name,
    from,
    ...size,
    steps: [{ env: { key: "FLAVOUR", value: "npm" } }, { workdir: "/srv" }, { run: "echo built > index.html; echo step done" }],
    startCmd: "httpd -f -p 8000 -h /srv",
  });
  assert.equal((await template.waitUntilReady({ pollIntervalMs: 200 })).status, "ready");
  let log = "";
  await template.streamBuildLogs({ onEvent: (event) => (log += event.finished ? event.status : event.text) });
  assert.match(log, /step done.*ready$/s);
  assert.equal((await Template.connect(name)).id, template.id);
  assert.equal((await Template.list({ namePrefix: name })).length, 1);
  assert.equal((await template.listBuilds())[0]?.id, template.latestBuildId);

  const broken = await Template.create({ name: `${name}-broken`, from: `${from}-absent`, ...size });
  await assert.rejects(broken.waitUntilReady({ pollIntervalMs: 200 }), (error) => error instanceof BuildError && error.code === "image_pull_failed");
  await broken.delete();
}

async function commands(sandbox: Sandbox): Promise<void> {
  const result = await sandbox.commands.run("echo $FLAVOUR $A $B $PWD; echo é >&2; exit 3", { env: { B: "2" }, cwd: "/tmp", ...patient });
  assert.deepEqual(result, { stdout: "npm 1 2 /tmp\n", stderr: "é\n", exitCode: 3 });
  assert.equal((await sandbox.commands.run("sleep 999", { timeoutMs: 1000, onStdout: () => {} })).exitCode, 124);

  // It ends only if its first line arrives while it runs.
  const streamed = await sandbox.commands.run("echo first; until [ -e /tmp/seen ]; do sleep 0.1; done; echo second", {
    onStdout: (text) => text.includes("first") && sandbox.files.write("/tmp/seen", ""),
    ...patient,
  });
  assert.equal(streamed.stdout, "first\nsecond\n");

  const counting = await sandbox.commands.spawn("wc -c");
  counting.stdin.write(new Uint8Array(100_000));
  counting.stdin.close();
  assert.equal((await counting.wait()).stdout.trim(), "100000");
  const sleeping = await sandbox.commands.spawn("echo up; exec sleep 999", { onStdout: () => sleeping.kill() });
  assert.equal((await sleeping.wait()).exitCode, 143);
}

async function files(sandbox: Sandbox): Promise<void> {
  const content = randomBytes(1 << 20);
  await sandbox.files.write("/tmp/a dir/é&.bin", content, patient);
  assert.ok(content.equals(await sandbox.files.read("/tmp/a dir/é&.bin", patient)));
  assert.ok(Buffer.from(await sandbox.files.downloadDir("/tmp/a dir", patient)).includes("a dir/é&.bin"));
  await assert.rejects(sandbox.files.readText("/absent"), NotFoundError);
}

async function previews(sandbox: Sandbox): Promise<void> {
  await sh(sandbox, "until wget -qO- 127.0.0.1:8000; do sleep 0.1; done");
  assert.equal(await (await fetch(sandbox.getPreviewUrl(8000))).text(), "built\n");
  assert.equal((await fetch(sandbox.getPreviewUrl(8001))).status, 502);
}

async function secretsAndNetwork(sandbox: Sandbox, name: string): Promise<void> {
  assert.ok((await Provider.list()).some((provider) => provider.name === "anthropic"));
  const secret = await Secret.create({ name, value: "first", hosts: ["good.test"], auth: { type: "bearer" } });
  await sandbox.attachSecret("KEY", name);
  await secret.rotate(`key-of-${name}`);
  assert.equal(await sh(sandbox, `wget -qO- --header "Authorization: Bearer $KEY" https://good.test/${name}`), "hello from good.test");
  await sh(sandbox, "! wget -qO- http://other.test/");
  assert.equal((await (await Secret.get(name)).getSandboxes())[0]?.sandboxId, sandbox.id);
  await until(async () => (await secret.getAudit()).some((row) => row.path === `/${name}` && row.status === 200));
  await until(async () => (await sandbox.getNetworkLog({ verdict: "blocked" })).events.some((row) => row.host === "other.test"));
  const page = await sandbox.getNetworkLog({ limit: 1 });
  assert.notEqual((await sandbox.getNetworkLog({ before: page.nextCursor })).events[0].id, page.events[0].id);
  await sandbox.detachSecret("KEY");
  await secret.delete();
  assert.ok(!(await Secret.list()).some((listed) => listed.name === name));
}

async function drive(fromTemplate: string, name: string): Promise<void> {
  const network = { allowOut: ["good.test"], denyOut: ["0.0.0.0/0"] };
  const sandbox = await Sandbox.create({ name, fromTemplate, metadata: { by: name }, envVars: { A: "1" }, network });
  for (const part of [commands, files, previews, secretsAndNetwork]) await part(sandbox, name);

  await sandbox.update({ timeoutSeconds: 3600 });
  await assert.rejects(sandbox.update({ timeoutSeconds: 0 }), ValidationError);
  await sandbox.pause();
  const [listed] = await Sandbox.list({ metadata: { by: name } });
  assert.deepEqual([listed.id, listed.status, listed.timeoutSeconds, listed.network], [sandbox.id, "paused", 3600, network]);
  await sandbox.resume();
  await sandbox.pause();
  // The client wakes it by itself.
  assert.equal(await sandbox.files.readText("/tmp/seen"), "");
  assert.equal(await sh(await Sandbox.connect(sandbox.id), "echo $A"), "1");
  await sandbox.kill();
  await assert.rejects(sandbox.getInfo(), NotFoundError);
}

/** This client takes no snapshot, but can start from one. */
async function fork(fromSnapshot: string): Promise<void> {
  const sandbox = await Sandbox.create({ name: "npm-fork", fromSnapshot });
  console.log(await sh(sandbox, "cat /tmp/kept"));
  await sandbox.kill();
}

async function greet(id: string): Promise<void> {
  const sandbox = await Sandbox.connect(id);
  console.log(await sh(sandbox, "echo hello"), (await (await sandbox.commands.spawn("echo again")).wait()).stdout);
}

/** It holds a sandbox until its stdin ends, and then tries both ways to run a command. */
async function linger(id: string): Promise<void> {
  const sandbox = await Sandbox.connect(id);
  console.log("holding");
  await once(process.stdin.resume(), "end");
  await assert.rejects(sandbox.commands.run("true"));
  await assert.rejects(sandbox.commands.spawn("true"));
}

const parts: Record<string, (...args: string[]) => Promise<void>> = { build, drive, fork, greet, linger };
const [part, ...args] = process.argv.slice(2);
await parts[part](...args);
