// What a build makes of a local directory. The Python SDK shares these cases. They need no server.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { devNull, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { camel } from "../src/casing.ts";
import { checkLimits } from "../src/copy/context.ts";
import { Dockerignore } from "../src/copy/dockerignore.ts";
import { textOf } from "../src/copy/names.ts";
import { planUpload } from "../src/copy/plan.ts";
import { pack } from "../src/copy/tar.ts";
import { collect } from "../src/data.ts";
import { prepare } from "../src/recipe.ts";
import { seeded } from "./helpers.ts";

process.env.GIT_CONFIG_GLOBAL = devNull;
const read = (name) => JSON.parse(readFileSync(new URL(`../../testdata/${name}`, import.meta.url), "utf8"));
const { files, cases, malformed } = read("dockerignore.json");
const scratch = mkdtempSync(join(tmpdir(), "emberbox-"));
after(() => rmSync(scratch, { recursive: true }));

function directory(script) {
  const cwd = mkdtempSync(join(scratch, "case-"));
  execFileSync("sh", ["-ec", `mkdir top; cd top; ${script}`], { cwd });
  return join(cwd, "top");
}

const tree = directory("");
for (const file of files) {
  mkdirSync(dirname(join(tree, file)), { recursive: true });
  writeFileSync(join(tree, file), "");
}

async function leftOutBy(dockerignore) {
  const sent = (await planUpload(tree, { all: true, dockerignore })).names.map(textOf);
  return files.filter((file) => !sent.includes(file));
}

for (const { name, text, ignored } of cases) {
  test(`a .dockerignore: ${name}`, async () => assert.deepEqual(await leftOutBy(new Dockerignore(text, "")), ignored));
}

test("a pattern that Docker refuses is refused", () => {
  for (const pattern of malformed) assert.throws(() => new Dockerignore(pattern, "rules"), /line 1 of "rules"/, pattern);
});

test("skipping an ignored directory never loses what an exception keeps", async () => {
  const random = seeded(25);
  const parts = ["*", "**", "build", "src", "keep", "docs", "d*", "*.log", "[a-c]*", "k??p", "**.md"];
  const pattern = () => (random(2) ? "!" : "") + Array.from({ length: 1 + random(3) }, () => parts[random(parts.length)]).join("/");
  for (let round = 0; round < 200; round++) {
    const text = Array.from({ length: 4 }, pattern).join("\n");
    const rules = new Dockerignore(text, "");
    const ignored = files.filter((file) => rules.ignores(file));
    assert.deepEqual(await leftOutBy(rules), ignored, text);
  }
});

test("an ignored directory is read only for an exception that could be in it", () => {
  const rules = new Dockerignore("*\n!*.md\n!src/*/keep", "");
  assert.deepEqual(
    ["node_modules", "src", "src/a", "src/a/b"].map((name) => rules.mayKeepUnder(name)),
    [false, true, true, false],
  );
});

for (const { name, setup, recipe = {}, spec, sent, refused } of read("contexts.json")) {
  test(`a context: ${name}`, async () => {
    const { build_args, ...rest } = recipe;
    const preparing = prepare({ context: directory(setup), buildArgs: build_args, ...camel(rest) });
    if (refused) return assert.rejects(preparing, new RegExp(refused));
    const prepared = await preparing;
    assert.deepEqual([JSON.parse(JSON.stringify(prepared.spec)), prepared.plan.names], [spec, sent]);
  });
}

test("too many entries are refused without reading all", async () => {
  assert.equal((await planUpload(tree, { all: true, maxEntries: 5 })).names.length, 6);
  const names = ["a", ...Array(500_000).fill("node_modules/x")];
  assert.throws(() => checkLimits({ dir: "top", names, sizes: [] }), /over 500,000 entries.*"node_modules" \(500,000 entries\), "a"/);
});

test("the same files give the same archive, with their modes, links and times", async () => {
  const finish = "chmod 750 b; chmod 644 a; ln -s a link; touch -h -d 2020-02-02T00:00Z *";
  const archives = [];
  for (const writes of ["echo 1 >a; echo 22 >b", "echo 22 >b; echo 1 >a"]) {
    const { plan } = await prepare({ dockerfileText: "FROM x", context: directory(`${writes}; ${finish}`) });
    archives.push(await collect(pack(plan.dir, plan.names)));
  }
  assert.deepEqual(archives[0], archives[1]);
  const listing = execFileSync("tar", ["-tv", "--utc", "--numeric-owner"], { input: archives[0], encoding: "utf8" });
  assert.deepEqual(listing.trim().replace(/ +/g, " ").split("\n"), [
    "-rw-r--r-- 0/0 2 2020-02-02 00:00 a",
    "-rwxr-x--- 0/0 3 2020-02-02 00:00 b",
    "lrwxrwxrwx 0/0 0 2020-02-02 00:00 link -> a",
  ]);
});

test("what needs a context is refused without one", async () => {
  for (const recipe of [{ dockerfile: "Dockerfile" }, { devcontainer: true }, { image: "x", steps: [{ copy: { from: ".", to: "." } }] }]) {
    await assert.rejects(prepare(recipe), /as in context: "\."/);
  }
});
