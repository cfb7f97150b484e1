"""Works on a sandbox's files, through every call that the SDK has for them."""

import asyncio
import inspect
import io
import os
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager

import e2b
from e2b import AsyncSandbox, FilesystemEvent, FileType, Sandbox


@contextmanager
def raises(kind: type[Exception], cause: str) -> Iterator[None]:
    try:
        yield
    except kind as error:
        assert cause in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


def contents(sandbox: Sandbox) -> None:
    files = sandbox.files
    written = files.write("a b/é+%20.txt", "text")
    assert (written.name, written.path, written.type) == ("é+%20.txt", "/home/user/a b/é+%20.txt", FileType.FILE), written
    assert files.read("~/a b/../a b/é+%20.txt") == "text"
    data = os.urandom(300_000)
    files.write("bytes", io.BytesIO(data), gzip=True)
    assert files.read("bytes", format="bytes", gzip=True) == data
    assert b"".join(files.read("bytes", format="stream")) == data
    several = files.write_files([{"path": "one/1", "data": ""}, {"path": "/tmp/two/2", "data": b"2"}])
    assert [entry.path for entry in several] == ["/home/user/one/1", "/tmp/two/2"]
    assert (files.read("one/1"), files.read("/tmp/two/2")) == ("", "2")
    with raises(e2b.NotFoundException, "does not exist"):
        files.read("absent")
    assert files.read("/proc/sys/kernel/ostype") == "Linux\n"
    with raises(e2b.NotFoundException, "does not exist"):
        files.read("/proc/absent")
    with raises(e2b.InvalidArgumentException, "cannot read"):
        files.read("/proc/1/environ")
    with raises(e2b.InvalidArgumentException, "nobody-here"):
        files.write("file", "", user="nobody-here")


def entries(sandbox: Sandbox) -> None:
    files = sandbox.files
    assert (files.make_dir("tree/sub"), files.make_dir("tree")) == (True, False)
    assert files.write("roots", "root", user="root").path == "/root/roots"
    moved = files.rename("/root/roots", "tree/sub/new/file")
    assert (moved.owner, moved.group, moved.mode, moved.permissions, moved.size) == ("root", "root", 0o644, "-rw-r--r--", 4), moved
    sandbox.commands.run("ln -s sub/new/file tree/link")
    listed = [(entry.path, entry.type, entry.owner, entry.symlink_target) for entry in files.list("tree", depth=2)]
    assert listed == [
        ("/home/user/tree/link", FileType.FILE, "user", moved.path),
        ("/home/user/tree/sub", FileType.DIR, "user", None),
        ("/home/user/tree/sub/new", FileType.DIR, "user", None),
    ], listed
    with raises(e2b.InvalidArgumentException, "empty"):
        files.remove("")
    for _ in range(2):
        files.remove("tree")
        assert not files.exists("tree")


def metadata(sandbox: Sandbox) -> None:
    assert sandbox.files.write("tagged", "", metadata={"Author": "A B"}).metadata == {"author": "A B"}
    assert sandbox.files.get_info("tagged").metadata == {"author": "A B"}
    sandbox.files.write("tagged", "")
    assert not sandbox.files.get_info("tagged").metadata


def a_full_disk(sandbox: Sandbox) -> None:
    sandbox.commands.run("mkdir /small && mount -t tmpfs -o size=64k none /small", user="root")
    sandbox.files.write("/small/file", "old")
    with raises(e2b.NotEnoughSpaceException, "no room"):
        sandbox.files.write("/small/file", bytes(20_000_000))
    assert sandbox.files.read("/small/file") == "old"


def signed_urls(sandbox: Sandbox) -> None:
    upload = urllib.request.Request(sandbox.upload_url("signed"), b"text", {"Content-Type": "application/octet-stream"})
    urllib.request.urlopen(upload).close()
    with urllib.request.urlopen(sandbox.download_url("signed", "user", use_signature_expiration=600)) as answer:
        assert answer.read() == b"text"
    with raises(urllib.error.HTTPError, "401"):
        urllib.request.urlopen(sandbox.download_url("signed", use_signature_expiration=-600))


async def streamed_watch(sandbox_id: str) -> None:
    sandbox = await AsyncSandbox.connect(sandbox_id)
    events: asyncio.Queue[FilesystemEvent] = asyncio.Queue()
    ends: asyncio.Queue[Exception | None] = asyncio.Queue()
    await sandbox.files.make_dir("streamed")
    await sandbox.files.watch_dir("streamed", events.put_nowait, ends.put_nowait)
    await sandbox.commands.run("mkdir streamed/new && rm -r streamed")
    assert "was removed" in str(await ends.get())
    assert [(event.type.value, event.name) for event in (events.get_nowait(), events.get_nowait())] == [("create", "new"), ("remove", "new")]


def polled_watch(sandbox: Sandbox) -> None:
    sandbox.files.make_dir("polled")
    watch = sandbox.files.watch_dir("polled", recursive=True)
    sandbox.files.write("polled/sub/file", "text")
    events = {(event.type.value, event.name) for event in watch.get_new_events()}
    assert events >= {("create", "sub"), ("create", "sub/file"), ("write", "sub/file")}, events
    assert watch.get_new_events() == []
    sandbox.pause()
    sandbox.connect()
    with raises(e2b.SandboxException, "was paused"):
        watch.get_new_events()
    watch.stop()


with Sandbox.create() as sandbox:
    for check in (contents, entries, a_full_disk, signed_urls, polled_watch):
        check(sandbox)
    asyncio.run(streamed_watch(sandbox.sandbox_id))
    if "metadata" in inspect.signature(sandbox.files.write).parameters:
        metadata(sandbox)
        print("with metadata")
