# Generated from _async/link.py by `make -C sdk/python generate`. Do not edit.
"""The way to one sandbox, on both planes."""

import os
import posixpath
from typing import Any, TypeAlias

import httpx
from typing_extensions import Unpack

from .. import wire
from .._errors import invalid
from .._options import route
from .api import Api, Request, ignoring

Path: TypeAlias = str | os.PathLike[str]

# After these nothing was run, and activating the sandbox may be the cure.
NOT_RUN = ("sandbox_unavailable", "sandbox_route_stale", "unauthorized")


class Link:
    def __init__(self, api: Api, info: wire.Sandbox) -> None:
        self.api = api
        self._token = ""
        # The sandbox's own is public if another client made it without a thought for that.
        self.preview_access: wire.Access = "private"
        self.learn(info)

    def learn(self, info: wire.Sandbox) -> None:
        # The token is kept out of what users print.
        self._token = info.pop("access_token", self._token)
        self.info = info

    def route(self, *parts: str | int) -> str:
        return route("sandboxes", self.info["id"], *parts)

    def resolve(self, path: Path) -> str:
        text = os.fspath(path) if isinstance(path, os.PathLike) else path
        if not isinstance(text, str) or not text:
            raise invalid(f"a path must be text, and not empty; it is {path!r}")
        # The API takes no `..`, and normpath keeps a leading `//`.
        return "/" + posixpath.normpath(posixpath.join(self.info["working_dir"], text)).lstrip("/")

    def call(self, method: str, *parts: str | int, **request: Unpack[Request]) -> Any:
        return self.api.call(method, self.route(*parts), **request)

    def activate(self) -> None:
        self.learn(self.call("POST", "activate", safe=True))

    def credentials(self) -> dict[str, str]:
        return {"X-Access-Token": self._token, "X-Superserve-Sandbox-Id": self.info["id"]}

    def send(self, method: str, path: str, request: Request, *, stream: bool = False) -> httpx.Response:
        """`Api.send` for the data plane. It resumes a paused sandbox."""
        # A streamed body can be sent only once.
        if self._token and isinstance(request.get("content", b""), bytes):
            with ignoring(*NOT_RUN):
                return self.api.send(method, path, self._signed(request), stream=stream)
        self.activate()
        return self.api.send(method, path, self._signed(request), stream=stream)

    def _signed(self, request: Request) -> Request:
        return {**request, "headers": {**request.get("headers", {}), **self.credentials()}}
