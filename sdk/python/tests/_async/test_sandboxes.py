import os
from contextlib import aclosing
from datetime import timedelta

import pytest

from emberbox.aio import Emberbox, connect_sandbox, create_sandbox, list_sandboxes
from harness import SMALL, UNUSED_DISK_SIZES, gate, raises


async def test_the_life_of_a_sandbox(client, name):
    timers = {"auto_pause": 3599.1, "auto_delete": timedelta(days=1), "idle_timeout": 7200, "max_lifetime": 9000, "checkpoints": {"interval": 8000, "keep": 2}}
    async with create_sandbox(key=name, size=SMALL, env={"A": "1"}, metadata={"test": name}, network="none", **timers) as box:
        assert [box.info[f"{timer}_seconds"] for timer in ("timeout", "auto_delete", "idle_timeout", "max_lifetime")] == [3600, 86400, 7200, 9000]
        assert box.info["checkpoints"] == {"interval_seconds": 8000, "keep": 2}
        assert (box.info["preview_access"], box.info["network"]["deny_out"], "access_token" in box.info) == ("private", ["0.0.0.0/0"], False)
        assert (await create_sandbox(key=name)).id == box.id
        await box.update(name="renamed", auto_pause=None, egress=["good.test"], preview_access="public")
        assert (box.info["name"], box.info.get("timeout_seconds"), box.info["idle_timeout_seconds"]) == ("renamed", None, 7200)
        assert box.info["network"]["allow_out"] == ["good.test"]
        assert (await box.preview(3000)).access == "public"
        assert (await (await client.sandboxes.get(box.id)).preview(3001)).access == "private"

        await box.pause()
        await box.pause()
        (listed,) = await list_sandboxes(metadata={"test": name}, status=["paused", "failed"])
        assert listed.id == box.id and (await listed.refresh())["status"] == "paused"
        assert (await connect_sandbox(f" {box.id.upper()}\n")).info["status"] == "active"
        assert (await listed.run("echo $A")).stdout == "1\n"
        assert (await box.usage())["memory_used_bytes"] > 0
    with raises("not_found"):
        await box.files.exists("a")
    await box.delete()
    assert [row async for row in box.network.follow()] == []
    assert (await client.team())["quota"].get("disk_mib") == 0
    events = await box.events()
    assert [event["action"] for event in events if event["action"] in ("paused", "resumed", "deleted")] == ["deleted", "resumed", "paused"]
    async with aclosing(client.follow_events(after=events[-1]["id"])) as later:
        assert (await anext(later))["id"] == events[-2]["id"]


@pytest.mark.slow
async def test_branches(client, name):
    async with client.sandboxes.create(size=SMALL) as box:
        await box.files.write("story", "one\n")
        process = await box.start(f"echo before; {gate('go')}; echo after")
        snapshot = await box.snapshot(name, expires_in=3600)
        await snapshot.update(expires_in=None)
        assert "expires_at" not in (await client.snapshots.get(snapshot.id)).info
        assert [each.info["name"] for each in await box.snapshots()] == [name]

        await box.pause()
        await box.files.write("story", iter(["two\n"]))
        assert await box.changes(since=snapshot, exclude="*.log") == [{"path": "story", "change": "changed", "size": 4}]
        assert b"-one\n+two\n" in await box.patch(since=snapshot.id)
        async with box.fork() as copy, snapshot.fork() as old, client.sandboxes.create(from_snapshot=snapshot) as other:
            assert [await each.files.read_text("story") for each in (copy, old, other)] == ["two\n", "one\n", "one\n"]
            await copy.files.write("go", "")
            assert (await (await copy.attach(process.id)).wait()).stdout.endswith("after\n")
        for copy in (copies := await snapshot.fork_many(2)):
            await copy.delete()
        assert len({copy.id for copy in copies}) == 2

        await box.rollback(snapshot)
        await box.pause()
        assert await box.files.read_text("story") == "one\n"
        await snapshot.delete()
        await box.restart(size={"disk_mib": 3000})
        assert box.info["disk_mib"] == 3000
        assert await box.console() == (await box.native.request("GET", f"/sandboxes/{box.id}/console") or b"").decode()
        with raises("sandbox_interrupted", "was lost"):
            await process.wait()


@pytest.mark.slow
async def test_templates(client, name):
    lines, progress, templates = [], [], client.templates
    steps = [{"env": {"key": "WHO", "value": "me"}}, {"workdir": "/app"}, "echo $WHO >made; echo built"]
    recipe = {"image": os.environ["TEST_IMAGE"], "steps": steps, "start_command": "sleep 1000", "ready_command": "true"}
    template = await templates.create(f"{name}/app", size=SMALL, no_cache=True, on_progress=lines.append, **recipe)
    assert template["status"] == "ready" and ("stdout", "built\n") in [(line["stream"], line["text"]) for line in lines]
    assert [line async for line in templates.logs(template["name"])] == lines
    with raises("step_failed", "3"):
        await templates.rebuild(template["name"], image=recipe["image"], steps="exit 3")
    await templates.rebuild(template["id"], image=recipe["image"], steps=["sleep 1000"], wait=False)
    await templates.cancel(template["name"])
    with raises("cancelled"):
        await templates.wait(template["name"])
    assert [build["status"] for build in await templates.builds(template["id"])] == ["cancelled", "failed", "ready"]
    async with client.sandboxes.create(template=template["name"]) as box:
        assert await box.files.read_text("made") == "me\n"
    await templates.delete(template["name"])
    assert await templates.list(query=name) == []

    # A size that no sandbox has had needs a boot.
    async with client.sandboxes.create(image=recipe["image"], size={**SMALL, "disk_mib": next(UNUSED_DISK_SIZES)}, on_progress=progress.append) as box:
        assert progress and box.info["status"] == "active"


async def test_a_create_that_fails_leaves_nothing(client, name):
    with raises("image_pull_failed", name):
        await client.sandboxes.create(name=name, image=f"registry.test/{name}")
    assert await client.sandboxes.list(query=name) == []


async def test_sharing_with_a_restricted_key(client, box):
    made = await client.native.request("POST", "/teams/current/keys", json={"name": "py/thon", "restricted": True})
    async with Emberbox(api_key=made["key"]) as agent:
        await box.share(made["name"])
        assert (await agent.sandboxes.get(box.id)).id == box.id
        await box.unshare(made["name"])
        with raises("not_found"):
            await agent.sandboxes.get(box.id)
    await client.native.request("DELETE", f"/teams/current/keys/{made['id']}")
