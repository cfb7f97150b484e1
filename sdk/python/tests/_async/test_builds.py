import json
import os

import pytest

from harness import SMALL, raises


async def log_of(call, name, **recipe):
    lines = []
    await call(name, size=SMALL, on_progress=lines.append, **recipe)
    return "".join(line["text"] for line in lines)


async def test_a_context_is_uploaded_only_when_it_has_changed(client, name, tmp_path):
    async def uploads(call):
        lines = []
        with raises("image_pull_failed"):
            await call(name, image=f"registry.test/{name}", context=tmp_path, steps=[{"copy": {"from": ".", "to": "/"}}], on_progress=lines.append)
        return lines[0]["text"] == "Uploading the context: 1 MiB\n"

    (tmp_path / name).write_text("one")
    assert [await uploads(client.templates.create), await uploads(client.templates.create)] == [True, False]
    (tmp_path / name).write_text("two")
    assert await uploads(client.templates.build)
    assert len(await client.templates.builds(name)) == 3
    await client.templates.delete(name)


@pytest.mark.slow
async def test_the_server_gets_a_dockerfile_with_its_options(client, name, tmp_path):
    await client.secrets.create(name, "a-value-for-the-build", provider="github")
    text = f"FROM registry.test/{name} AS dev\n"
    (tmp_path / "Dockerfile").write_text(text)
    recipe = {"target": "dev", "build_args": {"A": "b"}, "secret_bindings": {"GH_TOKEN": name}, "use_entrypoint": True, "ports": [3000]}
    spec = (await client.templates.create(name, context=tmp_path, wait=False, **recipe))["build_spec"]
    await client.templates.cancel(name)
    assert spec["dockerfile"] == {"text": text, "name": "Dockerfile", "dir": ".", "target": "dev", "args": {"A": "b"}}
    assert (spec["secrets"], spec["use_entrypoint"], spec["ports"]) == ({"GH_TOKEN": name}, True, [3000])
    await client.templates.delete(name)
    await client.secrets.delete(name)


@pytest.mark.slow
async def test_a_directory_and_a_snapshot_become_templates(client, name, tmp_path):
    (tmp_path / "hello").write_text("echo one")
    recipe = {"image": os.environ["TEST_IMAGE"], "context": tmp_path, "steps": [{"copy": {"from": "hello", "to": "/"}}, f"sh /hello # {name}"]}
    assert "one\n" in await log_of(client.templates.build, name, **recipe)
    assert await log_of(client.templates.create, name, **recipe) == ""
    assert "one\n" in await log_of(client.templates.build, name, no_cache=True, **recipe)
    async with client.sandboxes.create(template=name) as box:
        await box.files.write("/kept", "kept")
        snapshot = await box.snapshot()
    await snapshot.make_template(f"{name}/kept")
    await snapshot.delete()
    async with client.sandboxes.create(template=f"{name}/kept") as box:
        assert await box.files.read_text("/kept") == "kept"
    for each in (f"{name}/kept", name):
        await client.templates.delete(each)


@pytest.mark.slow
async def test_a_sandbox_is_created_from_a_dev_container(client, tmp_path):
    (tmp_path / ".devcontainer.json").write_text(json.dumps({"image": os.environ["TEST_IMAGE"], "postCreateCommand": "touch made"}))
    (tmp_path / "source").touch()
    progress = []
    async with client.sandboxes.create(build={"context": tmp_path}, size=SMALL, on_progress=progress.append) as box:
        assert (await box.run("ls")).stdout == "made\nsource\n"
    assert progress[0].startswith("Uploading the context")
