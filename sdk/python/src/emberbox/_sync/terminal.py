# Generated from _async/terminal.py by `make -C sdk/python generate`. Do not edit.
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from typing_extensions import Self
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import connect
from websockets.sync.connection import Connection

from .._config import trust
from .._errors import SandboxError, broken, refusal
from ._runtime import shielded
from .api import ignoring
from .content import to_bytes
from .link import NOT_RUN, Link

_FRAME = 64 << 10


class Terminal:
    """A shell on a pseudo-terminal. Iterate it for the screen's bytes; `with` closes it."""

    def __init__(self, socket: Connection, stack: ExitStack) -> None:
        self._socket = socket
        self._stack = stack
        self._closed = False
        self.exit_code: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with shielded():
            self.close()

    def __iter__(self) -> Iterator[bytes]:
        while data := self.read():
            yield data

    def read(self) -> bytes:
        """Waits for more output. It is empty once the shell has ended, and then `exit_code` is set."""
        try:
            return to_bytes(self._socket.recv())
        except ConnectionClosed as closed:
            reason = closed.rcvd.reason if closed.rcvd else ""
            if reason.startswith("exit "):
                self.exit_code = int(reason.removeprefix("exit "))
            elif not self._closed:
                raise _ended(closed) from None
            return b""

    def write(self, keys: str | bytes) -> None:
        data = to_bytes(keys)
        for start in range(0, len(data), _FRAME):
            self._send(data[start : start + _FRAME])

    def resize(self, cols: int, rows: int) -> None:
        self._send(json.dumps({"type": "resize", "cols": cols, "rows": rows}))

    def close(self) -> None:
        """Leaves. A named terminal runs on, and any other ends."""
        self._closed = True
        self._stack.close()

    def _send(self, frame: str | bytes) -> None:
        try:
            self._socket.send(frame)
        except ConnectionClosed as closed:
            raise _ended(closed) from None


def open_terminal(link: Link, params: Mapping[str, Any]) -> Terminal:
    with ignoring(*NOT_RUN):
        return _dial(link, params)
    link.activate()
    return _dial(link, params)


def _dial(link: Link, params: Mapping[str, Any]) -> Terminal:
    config, stack = link.api.config, ExitStack()
    url = link.api.url("/terminal", params).replace("http", "ws", 1)
    options: dict[str, Any] = {"subprotocols": ["superserve.terminal.v1"], "ssl": trust() if url.startswith("wss:") else None}
    try:
        # A reader who is behind holds up the answers to pings, too.
        dialling = connect(url, additional_headers=link.credentials(), proxy=None if config.local else True, open_timeout=600, ping_timeout=None, **options)
        return Terminal(stack.enter_context(dialling), stack)
    except InvalidStatus as error:
        raise refusal(error.response.status_code, bytes(error.response.body), reading=True) from None
    except (OSError, WebSocketException) as error:
        raise broken(f"cannot open a terminal at {config.url}: {error}", harmless=True) from error


def _ended(closed: ConnectionClosed) -> SandboxError:
    if closed.rcvd:
        return SandboxError("sandbox_interrupted", f"the terminal has closed: {closed.rcvd.reason}")
    return SandboxError("connection_failed", "the terminal's connection broke; if it has a name, open it again")
