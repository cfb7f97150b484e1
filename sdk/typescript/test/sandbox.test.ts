// One sandbox, put through all that it can do.
import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { createReadStream, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { Readable } from "node:stream";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { connectSandbox, createSandbox, Emberbox, listSandboxes } from "@emberbox/sdk";
import { agent, all, eventually, fails, first, sh, size } from "./helpers.ts";

const client = new Emberbox();
const metadata = { suite_name: "sandbox", camelCase: "kept" };
const realKey = "sk-real-0123456789abcdef";
const box = await createSandbox({
  size,
  agent,
  metadata,
  key: "suite",
  env: { GREETING: "hé" },
  credentials: { MY_KEY: { value: realKey, hosts: ["good.test"] } },
  egress: ["https://good.test"],
  idleTimeoutMs: 3_600_001,
});
after(() => box.delete());

test("it has what was asked for, and shows no token", async () => {
  const { info } = box;
  assert.deepEqual([info.status, info.memoryMib, info.idleTimeoutSeconds, info.previewAccess, info.metadata], ["active", 256, 3601, "private", metadata]);
  assert.equal((await createSandbox({ key: "suite" })).id, box.id);
  const { access_token } = await client.native.request("GET", `/sandboxes/${box.id}`);
  assert.ok(access_token && !(inspect([box, client], { depth: 9 }) + JSON.stringify(box)).includes(access_token));
  const updated = await box.update({ name: "renamed", idleTimeoutMs: null });
  assert.deepEqual([updated.name, updated.idleTimeoutSeconds], ["renamed", undefined]);
});

test("it can be shared with a restricted key", async () => {
  const made = await client.native.request("POST", "/teams/current/keys", { body: { name: "type/script", restricted: true } });
  const agent = new Emberbox({ apiKey: made.key });
  await box.share(made.name);
  assert.equal((await agent.sandboxes.get(box.id)).id, box.id);
  await box.unshare(made.name);
  await fails(agent.sandboxes.get(box.id), "not_found");
  await client.native.request("DELETE", `/teams/current/keys/${made.id}`);
});

test("a command's result", async () => {
  const { exitCode, stdout, stderr, timedOut, truncated } = await box.run('echo "$GREETING $A $PWD"; cat; echo oops >&2; exit 3', { env: { A: "1" } });
  assert.deepEqual([exitCode, stdout, stderr, timedOut, truncated], [3, "hé 1 /workspace\n", "oops\n", false, false]);
  assert.equal(await sh(box, ["printf", "%s|", "$HOME; x", "a b"]), "$HOME; x|a b|");
  assert.equal((await box.run(["echo no shell"])).exitCode, 127);
  assert.equal(await sh(box, "pwd; id -un", { cwd: "../tmp", user: "nobody" }), "/tmp\nnobody");
  const late = await box.run("sleep 1000", { timeoutMs: 1 });
  assert.deepEqual([late.exitCode, late.timedOut], [124, true]);
  await fails(box.run("true", { timeout: 5 }), "invalid_argument", /no option "timeout"/);
});

test("output is live and exact, and stdin is written in turn", async () => {
  const run = box.run("printf '\\377?'; read a; read b; echo $a $b; cat", { stdin: true });
  const chunks = [];
  for await (const { bytes } of run) {
    if (chunks.push(bytes) === 1) await Promise.all([run.write("one\n"), run.write("two\n"), run.closeStdin()]);
  }
  assert.equal(Buffer.concat(chunks).toString("latin1"), "\xff?one two\n");
  assert.equal((await run).exitCode, 0);
  await fails(run.write("late"), "conflict");
});

test("stdin may be large, unread or broken", async () => {
  const stdin = randomBytes(1_500_000);
  assert.equal(await sh(box, "md5sum | cut -c-32", { stdin }), createHash("md5").update(stdin).digest("hex"));
  assert.equal(await sh(box, "head -c 2", { stdin: "y\n".repeat(2_000_000) }), "y");
  await fails(box.run("cat", { stdin: createReadStream("/no/such/file") }), "invalid_argument", /ENOENT/);
});

test("an abort ends a command with all that it started", async () => {
  const controller = new AbortController();
  const run = box.run("setsid sleep 4242 & echo begun; wait", { signal: controller.signal });
  await first(run);
  controller.abort();
  await fails(run, "aborted");
  await fails(box.run("touch never", { signal: controller.signal }), "aborted");
  assert.equal(await sh(box, "pgrep -f '^sleep 4242' || ls never || echo neither"), "neither");
});

test("another program attaches to a command, at an offset", async () => {
  const run = box.run('echo seen; read line; echo "$line"; exit 7', { stdin: true });
  const { nextOffset } = await first(run);
  const args = [...process.execArgv, fileURLToPath(new URL("attach.ts", import.meta.url)), box.id, await run.id, String(nextOffset)];
  const other = await new Promise((resolve) => execFile(process.execPath, args, (error, ...output) => resolve([error?.code, ...output])));
  assert.deepEqual(other, [7, "from elsewhere\n", ""]);
  assert.equal((await run).stdout, "seen\nfrom elsewhere\n");
  await fails(box.attach("nothing"), "not_found", /no process or run/);
});

test("an agent's runs", async () => {
  const run = box.run({ prompt: "echo one; echo two" });
  const events = await all(run);
  assert.deepEqual(
    events.map(({ type, text }) => `${type} ${text}`),
    ["text one", "text two", "end one\ntwo"],
  );
  assert.equal((await run).message, "one\ntwo");
  assert.equal((await first(box.attach(await run.id, { offset: events[0].nextOffset }))).text, "two");

  const failure = await fails(box.run({ prompt: "exit 9" }), "agent_failed");
  assert.equal(failure.run.exitCode, 9);
  await fails(box.run({ prompt: "sleep 1000", budget: { timeMs: 1 } }), "budget_exceeded");

  const controller = new AbortController();
  const slow = box.run({ prompt: "echo begun; sleep 1000", signal: controller.signal });
  await first(slow);
  controller.abort();
  await fails(slow, "aborted");
  assert.deepEqual(
    (await box.runs.list({ limit: 2 })).map(({ status }) => status),
    ["cancelled", "failed"],
  );
  const continued = box.runs.continue("latest");
  assert.equal(await continued.id, (await box.runs.get("latest")).id);
  assert.notEqual(await continued.id, await slow.id);
  await continued.stop();
});

test("directories", async () => {
  const local = mkdtempSync(`${tmpdir()}/emberbox-`);
  const here = (script) => execFileSync("sh", ["-ec", script], { cwd: local });
  here(`git init -q --template= app; cd app; mkdir empty; echo skipped >.gitignore; touch skipped; head -c 300001 /dev/urandom >$(printf 'caf\\351%0120d' 0)
    ln -s caf* link; printf 'echo hi' >run; chmod 750 run; touch -d 1960-01-01 run`);
  assert.deepEqual(await box.files.uploadDir(`${local}/app`, "app"), { ignored: ["skipped"], special: [] });
  await box.files.write("app/named", "", { owner: "7" });
  assert.equal(await sh(box, "cd app; ./run; stat -c %U run; stat -c %u named; mkfifo pipe"), "hi\nuser\n7");
  await fails(box.files.uploadDir(`${local}/app`, "app"), "conflict", /could lose commits/);
  await fails(box.files.downloadDir("app", `${local}/app`), "conflict", /could lose commits/);
  await fails(box.files.uploadDir(`${local}/app`, "other", { owner: "stranger" }), "bad_request", /no user/);
  await fails(box.files.uploadDir(`${local}/absent`, "other"), "invalid_argument", /ENOENT/);
  assert.deepEqual(await box.files.downloadDir("app", `${local}/back`, { exclude: ["named"] }), { ignored: [], special: ["pipe"] });
  here(`rm app/skipped; diff -r --no-dereference app back; test "$(stat -c '%a %Y' app/run)" = "$(stat -c '%a %Y' back/run)"`);
  await box.files.remove("app", { recursive: true });
  rmSync(local, { recursive: true });
});

test("making, moving and watching directories", async () => {
  assert.deepEqual([await box.files.mkdir("seen/a"), await box.files.mkdir("seen")], [true, false]);
  const watch = await box.files.watch("seen", { recursive: true, exclude: ["*.log"] });
  await box.files.write("seen/old.log", "old");
  await box.files.move("seen/a", "seen/b");
  await box.files.write("seen/b/new.log", "new");
  await fails(box.files.move("seen/b/new.log", "seen/old.log"), "conflict", /exists already/);
  await box.files.move("seen/b/new.log", "seen/old.log", { overwrite: true });
  assert.equal(await box.files.readText("seen/old.log"), "new");

  const closed = await box.files.watch("seen");
  const nothing = all(closed);
  closed.close();
  assert.deepEqual(await nothing, []);

  await box.files.remove("seen", { recursive: true });
  const events = [];
  const readAll = async () => {
    for await (const { type, path, isDir } of watch) events.push(`${type} ${path} ${isDir}`);
  };
  await fails(readAll(), "not_found", /was removed/);
  assert.deepEqual(events, ["rename a true", "create b true", "remove b true"]);
});

test("files", async () => {
  const name = "dir/a b&c#é%41+.txt";
  await box.files.write(name, "héllo", { mode: 0o600 });
  assert.equal(await box.files.readText(`/workspace/${name}`), "héllo");
  const [entry] = await box.files.list("./dir");
  assert.deepEqual([`dir/${entry.name}`, entry.size, entry.mode, entry.isDir], [name, 6, 0o600, false]);
  assert.deepEqual(await box.files.stat(name), entry);

  const bytes = randomBytes(300_000);
  for (const data of [bytes, new Blob([bytes]), Readable.from([bytes.subarray(0, 7), bytes.subarray(7)]), new Response(bytes).body]) {
    await box.files.write("dir/bytes", "");
    await box.files.write("dir/bytes", data);
    assert.ok(bytes.equals(await box.files.read("dir/bytes")));
  }
  await fails(box.files.write("dir/bytes", createReadStream("/no/such/file")), "invalid_argument", /ENOENT/);
  assert.ok(bytes.equals(Buffer.concat(await all(await box.files.readStream("dir/bytes")))));
  assert.match(Buffer.concat(await all(await box.files.zip("dir"))).toString("latin1"), /^PK.*bytes/s);

  await fails(box.files.write("x", { not: "data" }), "invalid_argument", /must be a string/);
  await fails(box.files.write("x", "", { mode: "600" }), "invalid_argument", /0o600/);
  await fails(box.files.remove("dir"), "conflict");
  await box.files.remove("dir", { recursive: true });
  assert.deepEqual([await box.files.exists("dir"), await box.files.exists(".")], [false, true]);
  assert.equal((await fails(box.files.read(name), "not_found")).status, 404);
});

test("a process, and its previews", async () => {
  const listen = `perl -MSocket -e '$| = 1; socket S, PF_INET, SOCK_STREAM, 0; bind S, sockaddr_in(3000, INADDR_ANY); print "up"; listen S, 1; sleep'`;
  const started = await box.start(listen, { name: "web", ready: { port: 3000 } });
  await fails(box.start("true", { name: "web" }), "conflict");
  const preview = await box.preview(3000, { waitMs: 60_000 });
  assert.equal(preview.access, "private");
  assert.ok(preview.link.includes(preview.headers["X-Superserve-Preview-Token"]));
  await box.ports.revoke(3000);
  assert.equal((await box.ports.published())[0].tokenVersion, 2);
  assert.deepEqual((await box.preview(3000, { access: "public" })).headers, {});
  assert.equal((await box.preview(3000)).access, "public");
  await box.ports.unpublish(3000);
  await fails(box.preview(3001, { waitMs: 1 }), "process_not_ready", /3001/);
  assert.deepEqual(await box.ports.published(), []);

  const web = await box.processes.get("web");
  await web.kill("SIGINT");
  assert.deepEqual([web.id, (await web.wait()).exitCode, (await all(web.logs({ follow: false })))[0].text], [started.id, 130, "up"]);
  await web.remove();
  assert.ok((await box.processes.list()).every(({ id }) => id !== web.id));
});

test("a terminal is left and joined again", async () => {
  const shows = (terminal, wanted) => {
    let screen = "";
    return first(terminal, (bytes) => {
      screen += Buffer.from(bytes);
      return screen.includes(wanted);
    });
  };
  {
    await using terminal = await box.terminal({ name: "mine", cols: 100 });
    await terminal.resize(120, 33);
    await terminal.write("stty size\n");
    await shows(terminal, "33 120");
  }
  const again = await box.terminal({ name: "mine" });
  await shows(again, "33 120");
  await again.write("exit 4\n");
  assert.equal(await again.exited, 4);
  await fails(again.write("x"), "connection_failed", /closed/);
  await fails(box.terminal({ cols: "wide" }), "bad_request", /cols/);
});

test("a secret names its model endpoint", async () => {
  const secret = await client.secrets.create("SUITE_MODELS", undefined, { endpoint: { url: "http://gpu.test:8000/v1", noKey: true } });
  await client.secrets.delete("SUITE_MODELS");
  assert.deepEqual(secret.endpoint, { type: "gateway", url: "http://gpu.test:8000", noKey: true });
});

test("secrets, rules and the network log", async () => {
  const secret = await client.secrets.create("SUITE_KEY", "first-value-0123456789", { hosts: ["other.test"] });
  await client.secrets.update("SUITE_KEY", { value: "second-value-0123456789" });
  await box.secrets.bind("OTHER_KEY", "SUITE_KEY");
  const blocked = first(box.network.follow({ verdict: "blocked", since: new Date(0) }));
  const get = (host, key) => `curl -sf -H "Authorization: Bearer $${key}" https://${host}/suite`;
  assert.equal(await sh(box, `${get("other.test", "OTHER_KEY")}; env | grep -c ${realKey}; ${get("good.test", "MY_KEY")}`), "0\nhello from good.test");
  assert.equal((await blocked).host, "other.test");

  assert.deepEqual((await box.network.allow("other.test")).allowOut, ["https://good.test", "other.test"]);
  await sh(box, get("other.test", "OTHER_KEY"));
  await eventually("the request is logged", async () => (await box.network.log({ kind: "request", limit: 1 }))[0]?.secretId === secret.id);
  assert.equal((await client.secrets.audit("SUITE_KEY"))[0].path, "/suite");
  assert.deepEqual((await box.network.deny("other.test")).allowOut, ["https://good.test"]);
  assert.ok((await box.network.deny("192.0.2.0/24")).denyOut?.includes("192.0.2.0/24"));
  assert.ok(!(await box.network.remove("192.0.2.0/24")).denyOut?.includes("192.0.2.0/24"));

  await box.secrets.unbind("OTHER_KEY");
  assert.ok((await client.secrets.list()).some(({ id }) => id === secret.id));
  await client.secrets.delete("SUITE_KEY");
  await fails(client.secrets.get("SUITE_KEY"), "not_found");
  assert.ok((await client.secrets.providers()).some(({ variables }) => variables.includes("OPENAI_API_KEY")));
});

test("listing wakes none, and connecting or using does", async () => {
  const paused = first(client.followEvents({ after: (await client.events({ limit: 1 }))[0].id }), ({ action }) => action === "paused");
  await box.pause();
  await box.pause();
  assert.equal((await paused).sandboxId, box.id);
  assert.deepEqual(await listSandboxes({ metadata: { suite_name: "other" } }), []);
  const [listed] = await listSandboxes({ metadata, status: ["paused", "failed"] });
  assert.deepEqual([listed.id, (await listed.refresh()).status], [box.id, "paused"]);
  assert.ok((await box.usage()).diskUsedBytes > 0);
  assert.equal((await client.team()).quota.diskMib, 0);
  assert.equal((await connectSandbox(` ${box.id}\n`)).info.status, "active");
  await box.pause();
  assert.equal((await box.files.stat(".")).isDir, true);
  assert.equal((await box.events({ limit: 1 }))[0].action, "resumed");
});

test("native reaches both planes", async () => {
  assert.equal((await client.native.request("get", "/health")).status, "ok");
  assert.equal((await box.native.request("POST", "/exec", { body: { command: "printf 12345 | tee /tmp/n" } })).stdout, "12345");
  const part = await box.native.fetch("/files?path=/tmp/n", { headers: { range: "bytes=1-2" } });
  assert.deepEqual([part.status, await part.text()], [206, "23"]);
  assert.equal((await box.native.fetch(`/sandboxes/${box.id}`, { method: "PATCH", body: '{"name": "native"}' })).status, 204);
  assert.equal((await client.native.fetch("/nowhere")).status, 404);
  await fails(client.native.request("GET", "/sandboxes", { query: { limit: "many" } }), "bad_request", /limit/);
  await fails(listSandboxes({ apiKey: "wrong" }), "unauthorized");
});

test("snapshots, forks that are used before they are awaited, and rollback", async () => {
  await box.files.write("note", "before");
  const snapshot = await box.snapshot({ name: "kept", expiresInMs: 3_600_000 });
  assert.ok(snapshot.info.expiresAt);
  assert.equal((await snapshot.update({ expiresInMs: null })).expiresAt, undefined);
  const pending = snapshot.fork();
  {
    await using fork = pending;
    assert.equal(await sh(fork, "cat note; echo fork >note"), "before");
  }
  const fork = await pending;
  assert.equal(fork.info.parentId, box.id);
  await fails(fork.files.exists("note"), "not_found");
  await fails(fork.run("true"), "not_found");
  await fork.delete();

  await box.files.write("note", "after");
  await box.rollback((await box.snapshots())[0]);
  assert.equal(await box.files.readText("note"), "before");
  await (await client.snapshots.get(snapshot.id)).delete();
  await fails(snapshot.fork().files.list(), "not_found");
});
