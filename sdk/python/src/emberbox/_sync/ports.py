# Generated from _async/ports.py by `make -C sdk/python generate`. Do not edit.
import time
from typing import Any, Literal, cast

import httpx

from .. import wire
from .._errors import SandboxError
from .._options import Duration, given, seconds, whole_seconds
from ._runtime import sleep
from .api import Api, backoff
from .link import Link


class Preview:
    """A published port. Programs send `headers` to `url`; `link` holds the token itself, for a browser."""

    def __init__(self, api: Api, port: wire.Port, token: dict[str, Any] | None) -> None:
        self._api = api
        self.port = port["port"]
        self.access = port["access"]
        self.url = port["url"]
        self.link: str = token["url"] if token else self.url
        self.headers: dict[str, str] = {token["header"]: token["token"]} if token else {}

    def __repr__(self) -> str:
        return f"<Preview {self.url}>"

    def fetch(self, path: str = "/", *, method: str = "GET", **options: Any) -> httpx.Response:
        """Makes one request, with httpx's options, and returns the answer whatever its status. It follows no redirect."""
        url = httpx.URL(f"{self.url.rstrip('/')}/{path.lstrip('/')}")
        headers = httpx.Headers(options.pop("headers", None))
        headers.update(self.headers)
        # Python may not resolve these names, but the server answers to them at its own address.
        if url.host.endswith(".localhost"):
            headers["Host"] = url.netloc.decode()
            url = httpx.URL(self._api.config.url).copy_with(raw_path=url.raw_path)
        with self._api.translating(method):
            # A redirect would take the token wherever the guest likes.
            return self._api.http.request(method, url, headers=headers, follow_redirects=False, **{"timeout": 60, **options})


class Ports:
    """A sandbox's ports, and their previews."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def listening(self) -> list[wire.Listener]:
        """What listens in an active sandbox."""
        return cast(list[wire.Listener], self._link.call("GET", "ports"))

    def published(self) -> list[wire.Port]:
        return cast(list[wire.Port], (self._link.call("GET", "preview-ports"))["ports"])

    def publish(
        self,
        port: int,
        *,
        access: Literal["public", "private"] | None = None,
        wake: bool | None = None,
        wait: Duration | None = None,
        expires_in: Duration | None = None,
    ) -> Preview:
        """Publishes a port, or changes one. `wait` is how long to wait for something to listen there.

        A new port is private, unless this handle, or the one that it was forked from, was given `preview_access="public"`.
        """
        lifetime = given(expires_in_seconds=seconds("expires_in", expires_in))
        if wait is not None:
            self._wait_for(port, whole_seconds("wait", wait))
        if access is None:
            access = next((other["access"] for other in self.published() if other["port"] == port), self._link.preview_access)
        made = self._link.call("POST", "preview-ports", json=given(port=port, access=access, wake=wake), safe=True)
        token = self._link.call("POST", "preview-ports", port, "token", json=lifetime, safe=True) if made["access"] == "private" else None
        return Preview(self._link.api, made, token)

    def revoke(self, port: int) -> None:
        """Kills every token and link of a private port."""
        self._link.call("POST", "preview-ports", port, "token", "rotate")

    def unpublish(self, port: int) -> None:
        self._link.call("DELETE", "preview-ports", port, safe=True)

    def _wait_for(self, port: int, patience: int) -> None:
        self._link.activate()
        deadline = time.monotonic() + patience
        while all(listener["port"] != port for listener in self.listening()):
            if time.monotonic() > deadline:
                raise SandboxError("process_not_ready", f"nothing listened on port {port} within {patience} s; start a server there, or wait longer")
            sleep(backoff(1))
