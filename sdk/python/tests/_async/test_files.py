import io
import random
import subprocess
import zipfile
from datetime import datetime, timedelta, timezone
from pathlib import PurePosixPath

import pytest

from harness import raises


async def test_files_are_relative_to_the_working_directory(box, name):
    path = f"{name}/a b+c%20&é#?.env"
    assert await box.files.write(path, "A=é\n", mode=0o600) == 5
    assert await box.files.read_text(PurePosixPath("/workspace", path)) == "A=é\n"
    assert await box.files.read(f"../workspace/./{path}") == "A=é\n".encode()
    (info,) = await box.files.list(name)
    assert info == await box.files.stat(path)
    assert (info.name, info.is_dir, info.size, info.mode) == ("a b+c%20&é#?.env", False, 5, 0o600)
    assert abs(datetime.now(timezone.utc) - info.modified) < timedelta(hours=1)
    with raises("conflict"):
        await box.files.remove(name)
    assert await box.files.exists(path)
    await box.files.remove(name, recursive=True)
    assert not await box.files.exists(path)
    with raises("not_found", name) as caught:
        await box.files.read(path)
    assert caught.value.status == 404


async def test_a_name_that_is_not_utf8_can_be_used_again(box, name):
    await box.files.write(f"{name}/\udcff", b"")
    assert [info.name for info in await box.files.list(name)] == ["\udcff"]
    assert await box.files.read(f"{name}/\udcff") == b""


async def test_files_are_streamed_both_ways(box, name, tmp_path):
    data = random.Random(2).randbytes(600_000)
    (tmp_path / "up").write_bytes(data)
    await box.files.upload(tmp_path / "up", f"{name}/big")
    await box.files.write(f"{name}/lines", (f"{n}\n" for n in range(3)))
    await box.files.download(f"{name}/big", tmp_path / "down")
    assert (tmp_path / "down").read_bytes() == data
    with zipfile.ZipFile(io.BytesIO(b"".join([piece async for piece in box.files.read_stream(name, zip=True)]))) as archive:
        assert archive.read(f"{name}/lines") == b"0\n1\n2\n"


async def test_directories_are_copied_both_ways(box, name, tmp_path):
    script = """git init -q --template= app; cd app; mkdir empty; echo skipped >.gitignore; touch skipped
        head -c 300001 /dev/urandom >$(printf 'caf\\351%0120d' 0); ln -s caf* link; printf 'echo hi' >run; chmod 750 run"""
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    assert (await box.files.upload_dir(tmp_path / "app", name)).ignored == ["skipped"]
    await box.files.write(f"{name}/named", "", owner="7")
    assert (await box.run("./run; stat -c %U run; stat -c %u named; mkfifo pipe", cwd=name)).stdout == "hi\nuser\n7\n"
    with raises("conflict", "could lose commits"):
        await box.files.upload_dir(tmp_path / "app", name)
    with raises("conflict", "could lose commits"):
        await box.files.download_dir(name, tmp_path / "app")
    assert (await box.files.download_dir(name, tmp_path / "back", exclude=["named"])).special == ["pipe"]
    subprocess.run(["sh", "-ec", "rm app/skipped; diff -r --no-dereference app back; test -x back/run"], cwd=tmp_path, check=True)


async def test_a_source_that_fails_leaves_the_old_file(box, name):
    await box.files.write(name, "old")
    with pytest.raises(ZeroDivisionError):
        await box.files.write(name, (str(1 / n) for n in (1, 0)))
    assert await box.files.read_text(name) == "old"


async def test_a_download_that_breaks_leaves_the_old_file(far_box, relay, name, tmp_path):
    await far_box.files.write(name, bytes(10_000))
    (tmp_path / "kept").write_text("old")
    relay.cut("GET /files", after=5000)
    with raises("connection_failed"):
        await far_box.files.download(name, tmp_path / "kept")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]


async def test_native_reaches_both_planes(client, box, name):
    assert (await client.native.request("GET", "/health"))["status"] == "ok"
    assert (await box.native.request("POST", "/exec", json={"command": "echo hi"}))["stdout"] == "hi\n"
    await box.native.request("POST", "/files", params={"path": f"/tmp/{name}"}, content=b"abcdef")
    async with box.native.fetch("GET", f"/files?path=/tmp/{name}", headers={"Range": "bytes=2-3"}) as response:
        assert (response.status_code, await response.aread()) == (206, b"cd")
    with raises("bad_request", "range"):
        await box.native.request("GET", f"/files?path=/tmp/{name}", headers={"Range": "bytes=20-30"})
    with raises("unauthorized"):
        await client.native.request("POST", "/exec", json={"command": "true"})


async def test_directories_are_made_moved_and_watched(box, name):
    assert await box.files.mkdir(f"{name}/a")
    assert not await box.files.mkdir(name)
    async with await box.files.watch(name, recursive=True, exclude=["*.log"]) as watch:
        await box.files.write(f"{name}/skipped.log", "old")
        await box.files.move(f"{name}/a", f"{name}/b")
        events = [await anext(watch), await anext(watch)]
        assert [(event.type, event.path, event.is_dir) for event in events] == [("rename", "a", True), ("create", "b", True)]
        await box.files.write(f"{name}/b/new.log", "new")
        with raises("conflict", "exists already"):
            await box.files.move(f"{name}/b/new.log", f"{name}/skipped.log")
        await box.files.move(f"{name}/b/new.log", f"{name}/skipped.log", overwrite=True)
        assert await box.files.read_text(f"{name}/skipped.log") == "new"
        await box.files.remove(name, recursive=True)
        assert (await anext(watch)).type == "remove"
        with raises("not_found", "was removed"):
            await anext(watch)
    with raises("not_found", name):
        await box.files.watch(name)
