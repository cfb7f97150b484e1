"""What commands, agents and file calls give back."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any, Literal

from . import wire


@dataclass(frozen=True)
class Output:
    """A piece of a process's output. `data` has the exact bytes, and `dropped_bytes` counts those before it that are no longer kept."""

    stream: Literal["stdout", "stderr"]
    text: str
    data: bytes = field(repr=False)
    next_offset: int
    dropped_bytes: int


@dataclass(frozen=True)
class Skipped:
    """What the copy of a directory left out, besides what you excluded: what git ignores, and pipes, sockets and devices. The paths start at its top."""

    ignored: list[str]
    special: list[str]


@dataclass(frozen=True)
class CommandResult:
    """How a command ended. The exit code is 124 after a timeout, and 128+n after signal n."""

    id: str
    exit_code: int
    stdout: str
    stderr: str
    stdout_bytes: bytes = field(repr=False)
    stderr_bytes: bytes = field(repr=False)
    timed_out: bool
    oom_killed: bool
    truncated: bool


@dataclass(frozen=True)
class AgentEvent:
    """One thing that an agent said or did. Pass over the types that you do not know."""

    type: str
    text: str
    next_offset: int
    tool: str | None
    call_id: str | None
    input: Any
    is_error: bool
    usage: wire.Spending | None
    raw: str | None = field(repr=False)


@dataclass(frozen=True)
class RunResult:
    """A run that succeeded. The cost is None if the agent named none."""

    id: str
    message: str
    exit_code: int | None
    usage: wire.Spending
    cost_usd: float | None


@dataclass(frozen=True)
class FileInfo:
    """A link is described as what it leads to. A name that is not UTF-8 has surrogates, as in `os.listdir`."""

    name: str
    is_dir: bool
    size: int
    mode: int
    modified: datetime
    symlink_target: str | None


@dataclass(frozen=True)
class FileEvent:
    """A change, by its path within the watched directory. A move is a `rename` of the old path, and a `create` of the new one."""

    type: Literal["create", "write", "remove", "rename", "chmod"]
    path: str
    is_dir: bool


class Listing(list[FileInfo]):
    """A directory's entries. `truncated` says that it has more than these 10,000."""

    def __init__(self, entries: Iterable[FileInfo], truncated: bool) -> None:
        super().__init__(entries)
        self.truncated = truncated


def output(entry: wire.LogEntry) -> Output:
    text = entry.get("text", "")
    data = base64.b64decode(entry["base64"]) if "base64" in entry else text.encode()
    return Output(entry.get("stream", "stdout"), text, data, entry["next_offset"], entry.get("dropped_bytes", 0))


def agent_event(event: wire.RunEvent) -> AgentEvent:
    return AgentEvent(
        type=event["type"],
        text=event.get("text", ""),
        next_offset=event["next_offset"],
        tool=event.get("tool"),
        call_id=event.get("call_id"),
        input=event.get("input"),
        is_error=event.get("is_error", False),
        usage=event.get("usage"),
        raw=event.get("raw"),
    )


def file_event(event: wire.FileEvent) -> FileEvent:
    path = base64.b64decode(event["path_base64"]).decode(errors="surrogateescape") if "path_base64" in event else event["path"]
    return FileEvent(event["type"], path, event["is_dir"])


def file_info(entry: wire.Entry) -> FileInfo:
    name = base64.b64decode(entry["name_base64"]).decode(errors="surrogateescape") if "name_base64" in entry else entry["name"]
    # A guest can set a time that datetime cannot hold.
    modified = datetime.fromtimestamp(min(max(entry["modified_unix"], -(2**35)), 2**37), timezone.utc)
    return FileInfo(name, entry["is_dir"], entry["size"], int(entry["mode"], 8), modified, entry.get("symlink_target"))
