from __future__ import annotations

import builtins
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from .. import _options, wire
from .._errors import build_failure, invalid
from .._options import Checkpoints, Duration, Rules, Size, figures, given, pairs, route, rules, strings, timers
from ._runtime import scoped, sleep, tell
from .api import Api, undoing
from .recipe import Recipe, build_spec
from .sandbox import Sandbox
from .snapshots import Snapshot, snapshot_id
from .tries import check_spec, measure


class Sandboxes:
    """The team's sandboxes."""

    def __init__(self, api: Api) -> None:
        self._api = api

    @scoped
    async def create(
        self,
        *,
        name: str | None = None,
        key: str | None = None,
        image: str | None = None,
        template: str | None = None,
        from_snapshot: Snapshot | str | None = None,
        build: Recipe | None = None,
        keep_run: bool | None = None,
        agent: wire.AgentSpec | None = None,
        repo: wire.RepoSpec | None = None,
        layout: Literal["standard", "superserve"] | None = None,
        size: Size | None = None,
        env: Mapping[str, str | None] | None = None,
        metadata: Mapping[str, str] | None = None,
        credentials: Mapping[str, str | wire.Credential | None] | None = None,
        secret_bindings: Mapping[str, str] | None = None,
        egress: Sequence[str] | None = None,
        network: Literal["none"] | Rules | None = None,
        preview_access: Literal["public", "private"] = "private",
        auto_pause: Duration | None = None,
        auto_delete: Duration | None = None,
        idle_timeout: Duration | None = None,
        max_lifetime: Duration | None = None,
        checkpoints: Checkpoints | None = None,
        on_progress: Callable[[str], object] | None = None,
    ) -> Sandbox:
        """Creates a sandbox, or gets the one that has `key`, and waits until it is active.

        The first of an image, a `build`, an agent or a size waits for a build or a boot, and a `repo` for its clone, which `on_progress` is told of.
        """
        spec = given(
            name=name,
            key=key,
            image=image,
            from_template=template,
            from_snapshot=snapshot_id(from_snapshot),
            keep_run=keep_run,
            agent=agent,
            repo=repo,
            layout=layout,
            env_vars=pairs("env", env),
            metadata=pairs("metadata", metadata),
            credentials=_options.credentials(credentials),
            secrets=pairs("secret_bindings", secret_bindings),
            network=rules(egress, network),
            preview_access=preview_access,
            **figures(size),
            **timers(auto_pause, auto_delete, idle_timeout, max_lifetime, checkpoints),
        )
        if build is not None:
            spec["build_spec"] = await build_spec(self._api, build, on_progress)
        box = Sandbox(self._api, await self._api.call("POST", "/sandboxes", json=spec, headers={"Prefer": "respond-async"}, safe=key is not None))
        box._link.preview_access = preview_access
        try:
            await _wait_for_start(box, on_progress)
        except BaseException:
            # Others may be waiting for one that has a key.
            if key is None or box.info["status"] == "failed":
                with undoing():
                    await box.delete()
            raise
        return box

    @scoped
    async def connect(self, id: str) -> Sandbox:
        """Finds a sandbox by its id or name, and resumes it if it is paused."""
        box = await self.get(id)
        await _wait_for_start(box, None)
        await box.resume()
        return box

    async def get(self, id: str) -> Sandbox:
        """Finds a sandbox by its id or name, without waking it."""
        return Sandbox(self._api, await self._api.call("GET", route("sandboxes", id)))

    async def list(
        self,
        *,
        status: str | Sequence[str] | None = None,
        query: str | None = None,
        metadata: Mapping[str, str] | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> builtins.list[Sandbox]:
        """The team's sandboxes, newest first, without waking any. `query` is part of a name."""
        labels = {f"metadata.{name}": value for name, value in (pairs("metadata", metadata) or {}).items()}
        params = {"status": strings(status), "q": query, "limit": limit, "offset": offset, **labels}
        return [Sandbox(self._api, info) for info in await self._api.call("GET", "/sandboxes", params=params)]

    async def compare(
        self, sandboxes: Sequence[Sandbox | str], *, check: str | None = None, check_timeout: Duration | None = None
    ) -> builtins.list[wire.Result]:
        """Measures sandboxes in turn, and returns a row for each. One that is paused may be resumed for that, and is paused again."""
        if isinstance(sandboxes, str | Sandbox):
            raise invalid("compare takes a list of sandboxes, ids or names, such as ['port-1', 'port-2']")
        spec = check_spec(check, check_timeout)
        # All are looked up first, so that a wrong name runs no check.
        found = [await self.get(each.id if isinstance(each, Sandbox) else each) for each in sandboxes]
        return [await measure(box._link, spec) for box in found]


async def _wait_for_start(box: Sandbox, on_progress: Callable[[str], object] | None) -> None:
    link, told = box._link, ""
    while link.info["status"] == "starting":
        if link.info.get("progress", told) != told:
            await tell(on_progress, told := link.info["progress"])
        await sleep(0.25)
        link.learn(await link.api.poll(link.route()))
    if link.info["status"] == "failed":
        raise build_failure(link.info.get("last_error", "the sandbox failed to start"))
