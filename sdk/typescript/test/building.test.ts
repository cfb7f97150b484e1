// What needs a VM to boot, and so is slow.
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { connectSandbox, createSandbox, Emberbox, listSandboxes } from "@emberbox/sdk";
import { all, fails, first, sh, size } from "./helpers.ts";

const { templates } = new Emberbox();
const image = process.env.TEST_IMAGE;
const textOf = (outputs) => outputs.map(({ text }) => text).join("");

test("a template is built, rebuilt, cancelled and deleted", async () => {
  const seen = [];
  const steps = [{ workdir: "/srv/app" }, "echo built-$((6 * 7)); echo 42 >answer; ! wget -q http://other.test/"];
  const template = await templates.create("sdk/app", { image, steps, size, egress: ["good.test"], onProgress: (output) => seen.push(output) });
  assert.equal(template.status, "ready");
  assert.match(textOf(seen), /built-42/);
  assert.deepEqual(template.network.allowOut, ["good.test"]);
  assert.equal((await templates.networkLog("sdk/app", { verdict: "blocked" })).at(-1).host, "other.test");
  assert.equal(textOf(await all(templates.logs("sdk/app"))), textOf(seen));
  {
    await using box = await createSandbox({ template: "sdk/app" });
    assert.deepEqual([await box.files.readText("answer"), await sh(box, "pwd")], ["42\n", "/srv/app"]);
  }
  await fails(templates.rebuild("sdk/app", { image, steps: ["exit 5"] }), "step_failed", /5/);
  await templates.rebuild("sdk/app", { image, steps: ["sleep 1000"], wait: false });
  await templates.cancel("sdk/app");
  await all(templates.logs("sdk/app"));
  assert.deepEqual(
    (await templates.builds("sdk/app")).map(({ status }) => status),
    ["cancelled", "failed", "ready"],
  );
  assert.equal((await templates.list({ namePrefix: "sdk/" })).length, 1);
  await templates.delete("sdk/app");
  await fails(templates.get("sdk/app"), "not_found");
});

function project(t, files) {
  const context = mkdtempSync(join(tmpdir(), "emberbox-"));
  t.after(() => rmSync(context, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(context, name)), { recursive: true });
    writeFileSync(join(context, name), text, { mode: 0o755 });
  }
  return context;
}

async function logOf(call, name, options) {
  const seen = [];
  await templates[call](name, { ...options, size, onProgress: (output) => seen.push(output) });
  return textOf(seen);
}

test("a template follows its directory, and a snapshot becomes one", async (t) => {
  const context = project(t, { "bin/hello": "echo one", "debug.log": "", ".dockerignore": "*.log\n.dockerignore" });
  const recipe = { image, context, steps: ["echo first-$((1 + 1))", { copy: { from: ".", to: "/app/" } }, "sh /app/bin/hello"], ports: [3000] };
  assert.match(await logOf("build", "sdk/copied", recipe), /^Uploading the context.*first-2.*one\n/s);
  assert.equal(await logOf("create", "sdk/copied", recipe), "");

  writeFileSync(join(context, "bin/hello"), "echo two");
  await fails(templates.create("sdk/copied", { ...recipe, size }), "conflict");
  const changed = await logOf("build", "sdk/copied", recipe);
  assert.match(changed, /two\n/);
  assert.doesNotMatch(changed, /Uploading the context|first-2/);
  assert.match(await logOf("build", "sdk/copied", { ...recipe, noCache: true }), /first-2/);
  {
    await using box = await createSandbox({ template: "sdk/copied" });
    assert.equal(await sh(box, "echo kept >/kept; ls -A /app; stat -c %a /app/bin/hello"), "bin\n755");
    const snapshot = await box.snapshot();
    await snapshot.makeTemplate("sdk/kept");
    await snapshot.delete();
  }
  {
    await using box = await createSandbox({ template: "sdk/kept" });
    assert.equal(await box.files.readText("/kept"), "kept\n");
  }
  for (const name of ["sdk/kept", "sdk/copied"]) await templates.delete(name);
});

test("a sandbox is created from a dev container", async (t) => {
  const file = JSON.stringify({ image, containerEnv: { WHO: "me" }, postCreateCommand: "echo $WHO >made" });
  const context = project(t, { ".devcontainer.json": `// A comment\n${file}`, ".gitignore": "ignored", ignored: "", source: "" });
  await using box = await createSandbox({ build: { context }, size });
  assert.equal(await sh(box, "ls; cat made"), "made\nsource\nme");
});

test("the server gets a Dockerfile with its options, whose names stay as they are", async (t) => {
  const { secrets } = new Emberbox();
  await secrets.create("sdk-build", "a-value-for-the-build", { provider: "github" });
  const text = `FROM ${image}-missing AS dev\n`;
  const recipe = { target: "dev", buildArgs: { http_proxy: "none" }, secretBindings: { GH_TOKEN: "sdk-build" }, useEntrypoint: true };
  const { buildSpec } = await templates.create("sdk/docker", { ...recipe, context: project(t, { Dockerfile: text }), wait: false });
  await templates.cancel("sdk/docker");
  assert.deepEqual(buildSpec.dockerfile, { text, name: "Dockerfile", dir: ".", target: "dev", args: recipe.buildArgs });
  assert.deepEqual([buildSpec.secrets, buildSpec.useEntrypoint], [recipe.secretBindings, true]);
  await templates.delete("sdk/docker");
  await secrets.delete("sdk-build");
});

test("an image is built on first use, with progress", async () => {
  const progress = [];
  await using box = await createSandbox({ image, size, onProgress: (text) => progress.push(text) });
  assert.ok(progress.length > 0 && progress.every((text, index) => text !== progress[index - 1]), progress.join("\n"));
  assert.equal(await sh(box, "readlink /bin/sh"), "busybox");
  await fails(createSandbox({ image: `${image}-missing`, name: "missing" }), "image_pull_failed");
  assert.deepEqual(await listSandboxes({ q: "missing" }), []);
});

test("giving up on a sandbox with a key leaves it to its other callers", async () => {
  const options = { key: "shared", image, size: { ...size, memoryMib: 288 }, name: "shared" };
  const controller = new AbortController();
  await fails(createSandbox({ ...options, signal: controller.signal, onProgress: () => controller.abort() }), "aborted");
  const [starting] = await listSandboxes({ q: "shared" });
  await using box = await connectSandbox(starting.id);
  assert.equal(await sh(box, "echo here"), "here");
});

test("changes, many forks, a full log, and a boot from disk", async () => {
  await using box = await createSandbox({ size, previewAccess: "public", network: "none" });
  await sh(box, "echo hello >new; touch skipped.log; ! curl -s http://good.test/");
  assert.deepEqual(await box.changes({ exclude: ["*.log"] }), [{ path: "new", change: "added", size: 6 }]);
  assert.match(Buffer.from(await box.patch()).toString(), /^\+hello$/m);

  const forks = await box.forkMany(2);
  assert.deepEqual([new Set(forks.map(({ id }) => id)).size, (await forks[1].preview(3000)).access], [2, "public"]);
  await Promise.all(forks.map((fork) => fork.delete()));

  const { stdout, truncated } = await box.run("yes 0123456789abcde | head -c 70M; echo end");
  assert.ok(truncated && stdout.endsWith("e\nend\n") && stdout.length > 16 << 20 && stdout.length < 66 << 20, `${truncated}, ${stdout.length}`);

  const doomed = box.run("echo begun; sleep 1000");
  await first(doomed);
  await box.restart({ size: { memoryMib: 320 } });
  assert.deepEqual([box.info.memoryMib, box.info.diskBoots, await box.files.readText("new")], [320, 1, "hello\n"]);
  await fails(doomed, "sandbox_interrupted", /lost/);
});
