from __future__ import annotations

from typing import TYPE_CHECKING

from typing_extensions import Unpack

from .. import wire
from .._options import KEEP, Duration, Keep, changed, given, route, seconds
from ._forking import forking
from .api import Api, ignoring
from .templates import BuildOptions, Progress, Templates

if TYPE_CHECKING:
    from .sandbox import Sandbox


class Snapshot:
    """A kept moment of a sandbox: its memory, processes and disk. It outlives the sandbox."""

    def __init__(self, api: Api, info: wire.Snapshot) -> None:
        self._api = api
        self.id = info["id"]
        self.info = info

    def __repr__(self) -> str:
        return f"<Snapshot {self.id}>"

    @forking
    async def fork(self, *, name: str | None = None, keep_run: bool = False) -> Sandbox:
        return (await self.fork_many(1, name=name, keep_run=keep_run))[0]

    async def fork_many(self, count: int, *, name: str | None = None, keep_run: bool = False) -> list[Sandbox]:
        """Makes all the copies, or none. Several are named `NAME-1`, `NAME-2` and so on. With `keep_run`, an agent's run goes on in them."""
        from .sandbox import fork

        return await fork(self._api, route("snapshots", self.id, "fork"), count, name, keep_run)

    async def make_template(self, name: str, *, on_progress: Progress = None, wait: bool = True, **options: Unpack[BuildOptions]) -> wire.Template:
        """Builds a template that has its files. Its processes do not go along, so give a `start_command` for what should run."""
        options["from_snapshot"] = self
        return await Templates(self._api).create(name, on_progress=on_progress, wait=wait, **options)

    async def update(self, *, name: str | None = None, expires_in: Duration | Keep | None = KEEP) -> None:
        """An `expires_in` of None keeps it for good. An empty `name` takes its name away."""
        changes = {**given(name=name), **changed(expires_in_seconds=seconds("expires_in", expires_in))}
        self.info = await self._api.call("PATCH", route("snapshots", self.id), json=changes)

    async def delete(self) -> None:
        """Deletes it, unless it is gone. Its forks stay."""
        with ignoring("not_found"):
            await self._api.call("DELETE", route("snapshots", self.id), safe=True)


class Snapshots:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def get(self, id: str) -> Snapshot:
        """Finds a snapshot by its id or name."""
        return Snapshot(self._api, await self._api.call("GET", route("snapshots", id)))

    async def list(self, *, limit: int | None = None, offset: int = 0) -> list[Snapshot]:
        """The team's snapshots, newest first."""
        return [Snapshot(self._api, info) for info in await self._api.call("GET", "/snapshots", params={"limit": limit, "offset": offset})]


def snapshot_id(snapshot: Snapshot | str | None) -> str | None:
    return snapshot.id if isinstance(snapshot, Snapshot) else snapshot
