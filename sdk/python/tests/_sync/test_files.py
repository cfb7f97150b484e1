# Generated from _async/test_files.py by `make -C sdk/python generate`. Do not edit.
import io
import random
import subprocess
import zipfile
from datetime import datetime, timedelta, timezone
from pathlib import PurePosixPath

import pytest

from harness import raises


def test_files_are_relative_to_the_working_directory(box, name):
    path = f"{name}/a b+c%20&é#?.env"
    assert box.files.write(path, "A=é\n", mode=0o600) == 5
    assert box.files.read_text(PurePosixPath("/workspace", path)) == "A=é\n"
    assert box.files.read(f"../workspace/./{path}") == "A=é\n".encode()
    (info,) = box.files.list(name)
    assert info == box.files.stat(path)
    assert (info.name, info.is_dir, info.size, info.mode) == ("a b+c%20&é#?.env", False, 5, 0o600)
    assert abs(datetime.now(timezone.utc) - info.modified) < timedelta(hours=1)
    with raises("conflict"):
        box.files.remove(name)
    assert box.files.exists(path)
    box.files.remove(name, recursive=True)
    assert not box.files.exists(path)
    with raises("not_found", name) as caught:
        box.files.read(path)
    assert caught.value.status == 404


def test_a_name_that_is_not_utf8_can_be_used_again(box, name):
    box.files.write(f"{name}/\udcff", b"")
    assert [info.name for info in box.files.list(name)] == ["\udcff"]
    assert box.files.read(f"{name}/\udcff") == b""


def test_files_are_streamed_both_ways(box, name, tmp_path):
    data = random.Random(2).randbytes(600_000)
    (tmp_path / "up").write_bytes(data)
    box.files.upload(tmp_path / "up", f"{name}/big")
    box.files.write(f"{name}/lines", (f"{n}\n" for n in range(3)))
    box.files.download(f"{name}/big", tmp_path / "down")
    assert (tmp_path / "down").read_bytes() == data
    with zipfile.ZipFile(io.BytesIO(b"".join([piece for piece in box.files.read_stream(name, zip=True)]))) as archive:
        assert archive.read(f"{name}/lines") == b"0\n1\n2\n"


def test_directories_are_copied_both_ways(box, name, tmp_path):
    script = """git init -q --template= app; cd app; mkdir empty; echo skipped >.gitignore; touch skipped
        head -c 300001 /dev/urandom >$(printf 'caf\\351%0120d' 0); ln -s caf* link; printf 'echo hi' >run; chmod 750 run"""
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    assert (box.files.upload_dir(tmp_path / "app", name)).ignored == ["skipped"]
    box.files.write(f"{name}/named", "", owner="7")
    assert (box.run("./run; stat -c %U run; stat -c %u named; mkfifo pipe", cwd=name)).stdout == "hi\nuser\n7\n"
    with raises("conflict", "could lose commits"):
        box.files.upload_dir(tmp_path / "app", name)
    with raises("conflict", "could lose commits"):
        box.files.download_dir(name, tmp_path / "app")
    assert (box.files.download_dir(name, tmp_path / "back", exclude=["named"])).special == ["pipe"]
    subprocess.run(["sh", "-ec", "rm app/skipped; diff -r --no-dereference app back; test -x back/run"], cwd=tmp_path, check=True)


def test_a_source_that_fails_leaves_the_old_file(box, name):
    box.files.write(name, "old")
    with pytest.raises(ZeroDivisionError):
        box.files.write(name, (str(1 / n) for n in (1, 0)))
    assert box.files.read_text(name) == "old"


def test_a_download_that_breaks_leaves_the_old_file(far_box, relay, name, tmp_path):
    far_box.files.write(name, bytes(10_000))
    (tmp_path / "kept").write_text("old")
    relay.cut("GET /files", after=5000)
    with raises("connection_failed"):
        far_box.files.download(name, tmp_path / "kept")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]


def test_native_reaches_both_planes(client, box, name):
    assert (client.native.request("GET", "/health"))["status"] == "ok"
    assert (box.native.request("POST", "/exec", json={"command": "echo hi"}))["stdout"] == "hi\n"
    box.native.request("POST", "/files", params={"path": f"/tmp/{name}"}, content=b"abcdef")
    with box.native.fetch("GET", f"/files?path=/tmp/{name}", headers={"Range": "bytes=2-3"}) as response:
        assert (response.status_code, response.read()) == (206, b"cd")
    with raises("bad_request", "range"):
        box.native.request("GET", f"/files?path=/tmp/{name}", headers={"Range": "bytes=20-30"})
    with raises("unauthorized"):
        client.native.request("POST", "/exec", json={"command": "true"})


def test_directories_are_made_moved_and_watched(box, name):
    assert box.files.mkdir(f"{name}/a")
    assert not box.files.mkdir(name)
    with box.files.watch(name, recursive=True, exclude=["*.log"]) as watch:
        box.files.write(f"{name}/skipped.log", "old")
        box.files.move(f"{name}/a", f"{name}/b")
        events = [next(watch), next(watch)]
        assert [(event.type, event.path, event.is_dir) for event in events] == [("rename", "a", True), ("create", "b", True)]
        box.files.write(f"{name}/b/new.log", "new")
        with raises("conflict", "exists already"):
            box.files.move(f"{name}/b/new.log", f"{name}/skipped.log")
        box.files.move(f"{name}/b/new.log", f"{name}/skipped.log", overwrite=True)
        assert box.files.read_text(f"{name}/skipped.log") == "new"
        box.files.remove(name, recursive=True)
        assert (next(watch)).type == "remove"
        with raises("not_found", "was removed"):
            next(watch)
    with raises("not_found", name):
        box.files.watch(name)
