# Generated from _async/test_sandboxes.py by `make -C sdk/python generate`. Do not edit.
import os
from contextlib import closing
from datetime import timedelta

import pytest

from emberbox import Emberbox, connect_sandbox, create_sandbox, list_sandboxes
from harness import SMALL, UNUSED_DISK_SIZES, gate, raises


def test_the_life_of_a_sandbox(client, name):
    timers = {"auto_pause": 3599.1, "auto_delete": timedelta(days=1), "idle_timeout": 7200, "max_lifetime": 9000, "checkpoints": {"interval": 8000, "keep": 2}}
    with create_sandbox(key=name, size=SMALL, env={"A": "1"}, metadata={"test": name}, network="none", **timers) as box:
        assert [box.info[f"{timer}_seconds"] for timer in ("timeout", "auto_delete", "idle_timeout", "max_lifetime")] == [3600, 86400, 7200, 9000]
        assert box.info["checkpoints"] == {"interval_seconds": 8000, "keep": 2}
        assert (box.info["preview_access"], box.info["network"]["deny_out"], "access_token" in box.info) == ("private", ["0.0.0.0/0"], False)
        assert (create_sandbox(key=name)).id == box.id
        box.update(name="renamed", auto_pause=None, egress=["good.test"], preview_access="public")
        assert (box.info["name"], box.info.get("timeout_seconds"), box.info["idle_timeout_seconds"]) == ("renamed", None, 7200)
        assert box.info["network"]["allow_out"] == ["good.test"]
        assert (box.preview(3000)).access == "public"
        assert ((client.sandboxes.get(box.id)).preview(3001)).access == "private"

        box.pause()
        box.pause()
        (listed,) = list_sandboxes(metadata={"test": name}, status=["paused", "failed"])
        assert listed.id == box.id and (listed.refresh())["status"] == "paused"
        assert (connect_sandbox(f" {box.id.upper()}\n")).info["status"] == "active"
        assert (listed.run("echo $A")).stdout == "1\n"
        assert (box.usage())["memory_used_bytes"] > 0
    with raises("not_found"):
        box.files.exists("a")
    box.delete()
    assert [row for row in box.network.follow()] == []
    assert (client.team())["quota"].get("disk_mib") == 0
    events = box.events()
    assert [event["action"] for event in events if event["action"] in ("paused", "resumed", "deleted")] == ["deleted", "resumed", "paused"]
    with closing(client.follow_events(after=events[-1]["id"])) as later:
        assert (next(later))["id"] == events[-2]["id"]


@pytest.mark.slow
def test_branches(client, name):
    with client.sandboxes.create(size=SMALL) as box:
        box.files.write("story", "one\n")
        process = box.start(f"echo before; {gate('go')}; echo after")
        snapshot = box.snapshot(name, expires_in=3600)
        snapshot.update(expires_in=None)
        assert "expires_at" not in (client.snapshots.get(snapshot.id)).info
        assert [each.info["name"] for each in box.snapshots()] == [name]

        box.pause()
        box.files.write("story", iter(["two\n"]))
        assert box.changes(since=snapshot, exclude="*.log") == [{"path": "story", "change": "changed", "size": 4}]
        assert b"-one\n+two\n" in box.patch(since=snapshot.id)
        with box.fork() as copy, snapshot.fork() as old, client.sandboxes.create(from_snapshot=snapshot) as other:
            assert [each.files.read_text("story") for each in (copy, old, other)] == ["two\n", "one\n", "one\n"]
            copy.files.write("go", "")
            assert ((copy.attach(process.id)).wait()).stdout.endswith("after\n")
        for copy in (copies := snapshot.fork_many(2)):
            copy.delete()
        assert len({copy.id for copy in copies}) == 2

        box.rollback(snapshot)
        box.pause()
        assert box.files.read_text("story") == "one\n"
        snapshot.delete()
        box.restart(size={"disk_mib": 3000})
        assert box.info["disk_mib"] == 3000
        assert box.console() == (box.native.request("GET", f"/sandboxes/{box.id}/console") or b"").decode()
        with raises("sandbox_interrupted", "was lost"):
            process.wait()


@pytest.mark.slow
def test_templates(client, name):
    lines, progress, templates = [], [], client.templates
    steps = [{"env": {"key": "WHO", "value": "me"}}, {"workdir": "/app"}, "echo $WHO >made; echo built"]
    recipe = {"image": os.environ["TEST_IMAGE"], "steps": steps, "start_command": "sleep 1000", "ready_command": "true"}
    template = templates.create(f"{name}/app", size=SMALL, no_cache=True, on_progress=lines.append, **recipe)
    assert template["status"] == "ready" and ("stdout", "built\n") in [(line["stream"], line["text"]) for line in lines]
    assert [line for line in templates.logs(template["name"])] == lines
    with raises("step_failed", "3"):
        templates.rebuild(template["name"], image=recipe["image"], steps="exit 3")
    templates.rebuild(template["id"], image=recipe["image"], steps=["sleep 1000"], wait=False)
    templates.cancel(template["name"])
    with raises("cancelled"):
        templates.wait(template["name"])
    assert [build["status"] for build in templates.builds(template["id"])] == ["cancelled", "failed", "ready"]
    with client.sandboxes.create(template=template["name"]) as box:
        assert box.files.read_text("made") == "me\n"
    templates.delete(template["name"])
    assert templates.list(query=name) == []

    # A size that no sandbox has had needs a boot.
    with client.sandboxes.create(image=recipe["image"], size={**SMALL, "disk_mib": next(UNUSED_DISK_SIZES)}, on_progress=progress.append) as box:
        assert progress and box.info["status"] == "active"


def test_a_create_that_fails_leaves_nothing(client, name):
    with raises("image_pull_failed", name):
        client.sandboxes.create(name=name, image=f"registry.test/{name}")
    assert client.sandboxes.list(query=name) == []


def test_sharing_with_a_restricted_key(client, box):
    made = client.native.request("POST", "/teams/current/keys", json={"name": "py/thon", "restricted": True})
    with Emberbox(api_key=made["key"]) as agent:
        box.share(made["name"])
        assert (agent.sandboxes.get(box.id)).id == box.id
        box.unshare(made["name"])
        with raises("not_found"):
            agent.sandboxes.get(box.id)
    client.native.request("DELETE", f"/teams/current/keys/{made['id']}")
