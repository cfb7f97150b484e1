"""What a build makes of a local directory. The TypeScript SDK shares these cases. They need no server."""

import json
import os
import random
import subprocess

import pytest

from emberbox import SandboxError
from emberbox._copy import context
from emberbox._copy.dockerignore import Dockerignore
from emberbox._copy.exclude import Exclusions
from emberbox._copy.plan import Plan
from emberbox._sync.recipe import prepare
from harness import SDK, raises

VECTORS = json.loads((SDK / "../testdata/dockerignore.json").read_text("utf-8"))
CONTEXTS = json.loads((SDK / "../testdata/contexts.json").read_text("utf-8"))


@pytest.fixture
def directory(tmp_path_factory, monkeypatch):
    """Makes a directory by running a script in it."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)

    def make(script):
        parent = tmp_path_factory.mktemp("case")
        subprocess.run(["sh", "-ec", "mkdir top; cd top; " + script], cwd=parent, check=True)
        return parent / "top"

    return make


@pytest.fixture
def tree(tmp_path):
    for file in VECTORS["files"]:
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()
    return tmp_path


def left_out_by(dockerignore, tree):
    sent = Plan(tree, Exclusions([]), True, False, dockerignore=dockerignore).names
    return [file for file in VECTORS["files"] if file not in sent]


@pytest.mark.parametrize("case", VECTORS["cases"], ids=lambda case: case["name"])
def test_a_dockerignore(case, tree):
    assert left_out_by(Dockerignore(case["text"]), tree) == case["ignored"]


@pytest.mark.parametrize("pattern", VECTORS["malformed"])
def test_a_pattern_that_docker_refuses_is_refused(pattern):
    with raises("invalid_argument", "line 1 of 'rules'"):
        Dockerignore(pattern, "rules")


def test_skipping_an_ignored_directory_never_loses_what_an_exception_keeps(tree):
    chance = random.Random(25)
    parts = ["*", "**", "build", "src", "keep", "docs", "d*", "*.log", "[a-c]*", "k??p", "**.md"]
    for _ in range(200):
        text = "\n".join(chance.choice(["", "!"]) + "/".join(chance.choices(parts, k=chance.randint(1, 3))) for _ in range(4))
        rules = Dockerignore(text)
        assert left_out_by(rules, tree) == [file for file in VECTORS["files"] if rules.ignores(file)], text


def test_an_ignored_directory_is_read_only_for_an_exception_that_could_be_in_it():
    rules = Dockerignore("*\n!*.md\n!src/*/keep")
    assert [rules.may_keep_under(name) for name in ["node_modules", "src", "src/a", "src/a/b"]] == [False, True, True, False]


@pytest.mark.parametrize("case", CONTEXTS, ids=lambda case: case["name"])
def test_a_context(case, directory):
    recipe = {"context": directory(case["setup"]), **case.get("recipe", {})}
    if "refused" in case:
        with pytest.raises(SandboxError, match=case["refused"]):
            prepare(recipe)
        return
    spec, plan = prepare(recipe)
    assert (spec, plan.names) == ({"steps": [], **case["spec"]}, case["sent"])


def test_too_many_entries_are_refused_without_reading_all(directory, monkeypatch):
    monkeypatch.setattr(context, "MAX_ENTRIES", 4)
    with pytest.raises(SandboxError, match=r"over 4 entries.*'many' \(4 entries\), 'a'"):
        prepare({"dockerfile_text": "FROM x", "context": directory("touch a; mkdir many; cd many; touch 1 2 3 4 5 6")})


def test_the_same_files_give_the_same_archive_with_their_modes_links_and_times(directory):
    finish = "; chmod 750 b; chmod 644 a; ln -s a link; touch -h -d 2020-02-02T00:00Z *"
    plans = [prepare({"dockerfile_text": "FROM x", "context": directory(writes + finish)})[1] for writes in ["echo 1 >a; echo 22 >b", "echo 22 >b; echo 1 >a"]]
    archive = b"".join(context.pack_again(plans[0], context.digest_of(plans[1])))
    listing = subprocess.run(["tar", "-tv", "--utc", "--numeric-owner"], input=archive, stdout=subprocess.PIPE, check=True).stdout.decode()
    assert [" ".join(line.split()) for line in listing.splitlines()] == [
        "-rw-r--r-- 0/0 2 2020-02-02 00:00 a",
        "-rwxr-x--- 0/0 3 2020-02-02 00:00 b",
        "lrwxrwxrwx 0/0 0 2020-02-02 00:00 link -> a",
    ]


def test_a_file_that_changes_during_the_upload_is_noticed(directory):
    top = directory("echo 1 >a")
    _, plan = prepare({"dockerfile_text": "FROM x", "context": top})
    digest = context.digest_of(plan)
    (top / "a").write_text("2\n")
    with raises("invalid_argument", "changed while it was read"):
        list(context.pack_again(plan, digest))


@pytest.mark.parametrize("recipe", [{"dockerfile": "Dockerfile"}, {"devcontainer": True}, {"steps": [{"copy": {"from": ".", "to": "."}}]}])
def test_what_needs_a_context_is_refused_without_one(recipe):
    with raises("invalid_argument", "as in context="):
        prepare(recipe)
