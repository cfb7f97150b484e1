// The requests that @opencoredev/sandbox-sdk/superserve makes, to its hosts, with the runtime's fetch and WebSocket as it uses.
// Its argument is JSON for the first create, in place of its template, which would need Docker Hub and apt.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";

const dataHost = "sandbox.superserve.ai";
const network = { allow_out: ["good.test", "*.other.test", "1.1.1.1/32", "8.8.8.8/32"], deny_out: ["0.0.0.0/0"] };
const metadata = { "sandbox-sdk": "1", "sdk-key": "user:123", "label:team": "a b" };

async function expect(status: number, sent: Promise<Response>) {
  const response = await sent;
  const text = await response.text();
  assert.equal(response.status, status, `${response.url}: ${text}`);
  return text && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : text;
}

function control(status: number, method: string, path: string, body?: object) {
  const headers = { "X-API-Key": process.env.SUPERSERVE_API_KEY, "Content-Type": "application/json" };
  return expect(status, fetch(process.env.SUPERSERVE_BASE_URL + path, { method, headers, body: JSON.stringify(body) }));
}

function data(status: number, box, path: string, body?: string) {
  const headers = { "X-Access-Token": box.access_token, "X-Superserve-Sandbox-Id": box.id };
  return expect(status, fetch(`https://${dataHost}${path}`, { method: body ? "POST" : "GET", headers, body }));
}

async function create(fields) {
  const box = await control(201, "POST", "/sandboxes", { name: `sbxsdk-${randomUUID()}`, metadata, preview_access: "private", ...fields });
  // It deletes a sandbox whose rules read back otherwise.
  const { allow_out = [], deny_out } = (await control(200, "GET", `/sandboxes/${box.id}`)).network;
  assert.deepEqual({ allow_out, deny_out }, fields.network);
  return box;
}

async function exec(box, command: string): Promise<string> {
  const result = await data(200, box, "/exec", JSON.stringify({ command, env: { B: "2" }, timeout_s: 170 }));
  assert.equal(result.exit_code, 0, result.stderr);
  return result.stdout.trim();
}

async function session(box, command: string, stdin: string): Promise<string> {
  const socket = new WebSocket(`wss://boxd-${box.id}.${dataHost}/exec/connect`, ["superserve.exec.v1", `token.${box.access_token}`]);
  socket.binaryType = "arraybuffer";
  const frames = [];
  socket.onmessage = (event) => frames.push(event.data);
  socket.onerror = () => assert.fail("the socket failed");
  await once(socket, "open");
  socket.send(JSON.stringify({ command, env: {}, timeout_s: 170 }));
  for (const part of stdin.match(/.{1,32768}/g)) socket.send(Buffer.from(`\0${part}`));
  socket.send('{"type":"stdin_close"}');
  await once(socket, "close");
  const { finished, exit_code } = JSON.parse(frames.pop());
  assert.deepEqual([finished, exit_code], [true, 0]);
  return frames.map((frame) => Buffer.from(frame, 1)).join("");
}

await control(200, "GET", "/templates/superserve%2Fnode-22");
const box = await create({ ...JSON.parse(process.argv[2]), network, env_vars: { A: "1" }, timeout_seconds: 3600, auto_delete_seconds: 3600 });
const path = `/sandboxes/${box.id}`;
const [listed, ...others] = await control(200, "GET", "/sandboxes?metadata.sandbox-sdk=1");
assert.deepEqual([listed.id, listed.metadata, others], [box.id, metadata, []]);

await exec(box, 'test "$PWD $HOME $USER" = "/home/user /home/user user"');
await exec(box, "for tool in python3 git tar nohup; do command -v $tool || exit; done; mkdir -p /workspace && touch /workspace/a /tmp/a /var/lib/a");
assert.equal(await exec(box, "echo $A $B #".padEnd(96 << 10, "x")), "1 2");
// A longer command goes on the stdin of a short one.
assert.equal(await session(box, "wc -c", "x".repeat(200_000)), "200000\n");
await data(200, box, "/files?path=%2Fworkspace%2Findex.html", "served");
assert.equal(await data(200, box, "/files?path=%2Fworkspace%2Findex.html"), "served");
await data(404, box, "/files?path=%2Fabsent");

await exec(box, "cd /workspace; nohup python3 -m http.server 3000 >/dev/null 2>&1 &");
await exec(box, "until curl -s localhost:3000; do sleep 0.5; done");
assert.equal((await control(200, "POST", `${path}/preview-ports`, { port: 3000, access: "private" })).access, "private");
const { header, token } = await control(200, "POST", `${path}/preview-ports/3000/token`, {});
const preview = `https://3000-${box.id}.${dataHost}`;
await expect(401, fetch(preview));
assert.equal(await expect(200, fetch(preview, { headers: { [header]: token } })), "served");

const name = `sbxsdk-${randomUUID()}`;
const snapshot = await control(201, "POST", `${path}/snapshot`, { kind: "mem+fs", idempotency_key: name, name });
assert.equal(snapshot.status, "ready");
await control(204, "DELETE", path);
const fork = await create({ from_snapshot: snapshot.id, network: { allow_out: [], deny_out: ["0.0.0.0/0"] } });
const forkPath = `/sandboxes/${fork.id}`;
await control(204, "DELETE", `/snapshots/${snapshot.id}`);
await control(204, "PATCH", forkPath, { timeout_seconds: null });
assert.equal((await control(200, "GET", forkPath)).timeout_seconds ?? null, null);
await control(204, "POST", `${forkPath}/pause`);
assert.equal((await data(503, fork, "/exec", '{"command":"true"}')).error.code, "sandbox_unavailable");
assert.equal(await exec(await control(200, "POST", `${forkPath}/activate`), "curl -s localhost:3000"), "served");
await control(204, "DELETE", forkPath);
await control(404, "DELETE", forkPath);
