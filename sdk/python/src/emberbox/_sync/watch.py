# Generated from _async/watch.py by `make -C sdk/python generate`. Do not edit.
from collections.abc import Generator

import httpx
from httpx_sse import EventSource
from typing_extensions import Self

from .._errors import SandboxError, broken
from .._results import FileEvent, file_event
from ._runtime import shielded
from .api import Api


class Watch:
    """The changes under a directory, from when the watch began. Iterate it; `with` closes it.

    It raises once changes could be missed: after a pause, a rollback, a broken connection or an overflow.
    """

    def __init__(self, api: Api, response: httpx.Response) -> None:
        self._api = api
        self._response = response
        self._events = self._read()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with shielded():
            self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> FileEvent:
        return next(self._events)

    def close(self) -> None:
        self._response.close()
        self._events.close()

    def _read(self) -> Generator[FileEvent, None]:
        with self._api.translating("GET"):
            for event in EventSource(self._response).iter_sse():
                if not event.data:
                    continue
                value = event.json()
                if failure := value.get("error"):
                    raise SandboxError(failure["code"], failure["message"])
                yield file_event(value)
        raise broken("the server broke off the watch; watch again", harmless=True)
