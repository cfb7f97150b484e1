# Generated from _async/processes.py by `make -C sdk/python generate`. Do not edit.
import builtins
import secrets
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from signal import Signals
from typing import Any, Literal, TypedDict, cast

from typing_extensions import Self, Unpack

from .. import wire
from .._errors import SandboxError, invalid
from .._options import Command, Duration, given, pairs, program, seconds, whole_seconds
from .._results import CommandResult, Output, output
from ._runtime import shielded, sleep, tell
from .api import backoff, ignoring, undoing
from .content import Content, chunks
from .link import Link, Path


class CommandOptions(TypedDict, total=False):
    cwd: Path | None
    env: Mapping[str, str | None] | None
    user: str | None
    timeout: Duration | None
    """The default is none. Paused time does not count."""


class StartOptions(CommandOptions, total=False):
    name: str | None
    restart: Literal["never", "on_failure", "always"] | None
    ready_port: int | None
    """Return only once something listens on this port."""
    ready_timeout: Duration | None


class Process:
    """A program that depends on no connection. Iterate it for its output; `with` stops it."""

    def __init__(self, link: Link, info: wire.Process) -> None:
        self._link = link
        self.id = info["id"]
        self.name = info["name"]
        self.info = info

    def __repr__(self) -> str:
        return f"<Process {self.name!r} {self.id}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.info["status"] not in ("exited", "lost"):
            with shielded(), ignoring("not_found"):
                self.stop()

    def __iter__(self) -> Generator[Output, None]:
        return self.logs()

    def refresh(self) -> wire.Process:
        self.info = cast(wire.Process, self._link.call("GET", "processes", self.id))
        return self.info

    def logs(self, offset: int = 0, *, follow: bool = True) -> Generator[Output, None]:
        """Yields the output from an offset until the process ends, or without `follow`, as far as it has come. A negative offset counts back from the end."""
        while not follow:
            page = self._link.call("GET", "processes", self.id, "logs", params={"offset": offset})
            self.info, offset = page["process"], page["next_offset"]
            for entry in page["entries"]:
                yield output(entry)
            if not page["has_more"]:
                return
        with closing(self._link.api.follow(self._link.route("processes", self.id, "logs"), {"offset": offset})) as entries:
            for entry in entries:
                if entry.get("finished"):
                    self.info = entry["process"]
                    return
                yield output(entry)

    def wait(self, on_output: Callable[[Output], object] | None = None) -> CommandResult:
        """Returns the result, with the whole output. An exit code other than 0 is no error."""
        kept, dropped = {"stdout": bytearray(), "stderr": bytearray()}, 0
        with closing(self.logs()) as pieces:
            for piece in pieces:
                kept[piece.stream] += piece.data
                dropped += piece.dropped_bytes
                tell(on_output, piece)
        if "exit_code" not in self.info:
            raise SandboxError("sandbox_interrupted", f"process {self.name!r} was lost: {self.info.get('reason')}")
        return CommandResult(
            id=self.id,
            exit_code=self.info["exit_code"],
            stdout=kept["stdout"].decode(errors="replace"),
            stderr=kept["stderr"].decode(errors="replace"),
            stdout_bytes=bytes(kept["stdout"]),
            stderr_bytes=bytes(kept["stderr"]),
            timed_out=self.info.get("timed_out", False),
            oom_killed=self.info.get("oom_killed", False),
            truncated=dropped > 0,
        )

    def write(self, content: Content) -> None:
        """Writes to the stdin of a process that was started with `stdin=True`, as fast as it reads."""
        for chunk in chunks(content):
            while not self._offer(chunk):
                sleep(backoff(0))

    def _offer(self, chunk: bytes) -> bool:
        with ignoring("conflict"):
            self._link.call("POST", "processes", self.id, "stdin", content=chunk)
            return True
        # An empty write fails only if its stdin is closed, rather than full.
        self._link.call("POST", "processes", self.id, "stdin", content=b"")
        return False

    def close_stdin(self) -> None:
        self._link.call("POST", "processes", self.id, "stdin", params={"close": True})

    def kill(self, signal: str | Signals = "SIGTERM") -> None:
        """Signals its group. If that ends it, its restart policy applies."""
        self._link.call("POST", "processes", self.id, "signal", json={"name": signal.name if isinstance(signal, Signals) else signal})

    def stop(self) -> None:
        """Kills it and all that it started, for good, and keeps its log."""
        self.info = self._link.call("POST", "processes", self.id, "stop", safe=True)

    def remove(self) -> None:
        """Stops it, and deletes its log."""
        self._link.call("DELETE", "processes", self.id)


class Processes:
    """A sandbox's processes and terminals. Looking does not wake it."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def get(self, id_or_name: str) -> Process:
        return Process(self._link, self._link.call("GET", "processes", id_or_name))

    def list(self) -> builtins.list[Process]:
        """All of them, oldest first."""
        return [Process(self._link, info) for info in self._link.call("GET", "processes")]


def start_process(link: Link, command: Command, stdin: Content | bool | None, **options: Unpack[StartOptions]) -> Process:
    feed = None if stdin is None or isinstance(stdin, bool) else chunks(stdin)
    # Only under a name of our own can we tell, after a lost answer, that the process is this one.
    own_name = None if options.get("name") else "sdk-" + secrets.token_hex(8)
    spec = {**_spec(link, command, options), "name": own_name or options["name"], "stdin": stdin is True or feed is not None}
    silence = 600 + spec.get("ready", {}).get("timeout_seconds", 0)
    try:
        process = Process(link, link.call("POST", "processes", json=spec, silence=silence))
    except SandboxError as error:
        if error.code != "outcome_unknown" or "ready" in spec or not (found := _look_up(link, own_name)):
            raise
        process = found
    except BaseException:
        with undoing():
            if found := _look_up(link, own_name):
                found.stop()
        raise
    if feed is not None:
        _feed(process, feed)
    return process


def _spec(link: Link, command: Command, options: StartOptions) -> dict[str, Any]:
    timeout = seconds("timeout", options.get("timeout"))
    if timeout == 0:
        raise invalid("timeout must be more than 0; leave it out for none")
    spec = given(
        working_dir=link.resolve(options.get("cwd") or "."), env=pairs("env", options.get("env")), user=options.get("user"), restart=options.get("restart")
    )
    patience = options.get("ready_timeout")
    if (port := options.get("ready_port")) is not None:
        spec["ready"] = {"port": port, "timeout_seconds": 60 if patience is None else whole_seconds("ready_timeout", patience)}
    elif patience is not None:
        raise invalid("ready_timeout needs ready_port")
    return {**program(command), **spec, **given(timeout_s=timeout)}


def _look_up(link: Link, name: str | None) -> Process | None:
    """Finds a process whose start the server may still be working on."""
    for attempt in range(4 if name else 0):
        sleep(backoff(attempt))
        try:
            return Process(link, link.call("GET", "processes", name or ""))
        except SandboxError as error:
            if error.code != "not_found":
                break
    return None


def _feed(process: Process, stdin: Content) -> None:
    try:
        # As in a shell, a command need not read all of its input.
        with ignoring("conflict"):
            process.write(stdin)
            process.close_stdin()
    except BaseException:
        with undoing():
            process.stop()
        raise
