# Generated from _async/native.py by `make -C sdk/python generate`. Do not edit.
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import httpx
from typing_extensions import Unpack

from .._errors import invalid
from .api import Api, Request, decode
from .link import Link


class Native:
    """Any route of the API, with the SDK's credentials, retries and errors. Only a sandbox's reaches `/exec` and `/files`."""

    def __init__(self, api: Api, link: Link | None = None) -> None:
        self._api = api
        self._link = link

    def request(self, method: str, path: str, **request: Unpack[Request]) -> Any:
        """Returns the answer's JSON, its bytes if it is of another type, or None if it is empty."""
        response = self._plane(path, request).send(method, path, request)
        return decode(response) if response.headers.get("Content-Type", "").startswith("application/json") else response.content or None

    @contextmanager
    def fetch(self, method: str, path: str, **request: Unpack[Request]) -> Iterator[httpx.Response]:
        """Gives the answer with its body unread, for streaming. Errors in reading it are httpx's."""
        with closing(self._plane(path, request).send(method, path, request, stream=True)) as response:
            yield response

    def _plane(self, path: str, request: Request) -> Api | Link:
        if unknown := request.keys() - Request.__optional_keys__:
            raise invalid(f"a request takes {', '.join(sorted(Request.__optional_keys__))}; not {', '.join(sorted(unknown))}")
        return self._link if self._link and re.match(r"/(exec|files|terminal|forward)\b", path) else self._api
