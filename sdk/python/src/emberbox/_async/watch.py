from collections.abc import AsyncGenerator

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

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        with shielded():
            await self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> FileEvent:
        return await anext(self._events)

    async def close(self) -> None:
        await self._response.aclose()
        await self._events.aclose()

    async def _read(self) -> AsyncGenerator[FileEvent, None]:
        with self._api.translating("GET"):
            async for event in EventSource(self._response).aiter_sse():
                if not event.data:
                    continue
                value = event.json()
                if failure := value.get("error"):
                    raise SandboxError(failure["code"], failure["message"])
                yield file_event(value)
        raise broken("the server broke off the watch; watch again", harmless=True)
