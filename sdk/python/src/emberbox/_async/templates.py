from __future__ import annotations

import builtins
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from datetime import datetime
from typing import Any, Literal, TypeAlias, TypedDict, cast

from typing_extensions import Unpack

from .. import wire
from .._errors import build_failure, invalid
from .._options import Rules, Size, figures, given, route, rules
from ._runtime import tell
from .api import Api
from .network import Kind, Verdict, newest_rows

Progress: TypeAlias = Callable[[wire.BuildOutput], object] | None


class Recipe(TypedDict, total=False):
    image: str | None
    template: str | None
    steps: Sequence[str | wire.Step]
    """A string is a script."""
    agent: wire.AgentSpec | None
    start_command: str | None
    """Left running in every sandbox."""
    ready_command: str | None
    """Tried until it exits with 0, before the snapshot is taken."""
    egress: Sequence[str] | None
    """All that the steps and the start command may reach. Its sandboxes start with these rules, unless they are given their own."""
    network: Literal["none"] | Rules | None
    """In place of `egress`; `{}` is open. With neither, it keeps the rules that it has, or takes its parent's."""


class Templates:
    """What sandboxes start from. Each is named by its name or its id."""

    def __init__(self, api: Api) -> None:
        self._api = api

    async def create(self, name: str, *, size: Size | None = None, on_progress: Progress = None, wait: bool = True, **recipe: Unpack[Recipe]) -> wire.Template:
        """Builds a template on an image or on another template, by default the base one."""
        made: wire.Template = await self._api.call("POST", "/templates", json={"name": name, "build_spec": _spec(recipe), **figures(size)})
        return await self.wait(made["id"], build=made["build_id"], on_progress=on_progress) if wait else made

    async def rebuild(self, name: str, *, size: Size | None = None, on_progress: Progress = None, wait: bool = True, **recipe: Unpack[Recipe]) -> wire.Template:
        """Builds it again, as it was, with other rules or from a whole new recipe. If it is ready, it stays usable meanwhile, and if the build fails."""
        build = await self._api.call("POST", route("templates", name, "builds"), json=given(build_spec=_change(recipe), **figures(size)))
        return await self.wait(name, build=build["id"], on_progress=on_progress) if wait else await self.get(name)

    async def wait(self, name: str, *, build: str = "latest", on_progress: Progress = None) -> wire.Template:
        """Waits for a build, and raises its error if it fails. If the wait is given up, the build goes on."""
        build = await self._pin(name, build)
        async with aclosing(self.logs(name, build=build)) as lines:
            async for line in lines:
                await tell(on_progress, line)
        ended: wire.Build = await self._api.poll(route("templates", name, "builds", build))
        if ended["status"] != "ready":
            raise build_failure(ended.get("error_message", f"the build is {ended['status']}"))
        return await self.get(name)

    async def logs(self, name: str, *, build: str = "latest") -> AsyncGenerator[wire.BuildOutput, None]:
        """Yields a build's log from its start, as it comes, to its end."""
        async with aclosing(self._api.follow(route("templates", name, "builds", await self._pin(name, build), "logs"), {})) as lines:
            async for line in lines:
                yield line
                if line.get("finished"):
                    return

    async def network_log(
        self,
        name: str,
        *,
        build: str = "latest",
        kind: Kind | Sequence[Kind] = (),
        verdict: Verdict | None = None,
        since: datetime | None = None,
        before: int | None = None,
        limit: int = 200,
    ) -> builtins.list[wire.NetworkEvent]:
        """The newest `limit` rows of a build's network log, newest first. `before` is a row's id."""
        path = route("templates", name, "builds", await self._pin(name, build), "network")
        return await newest_rows(self._api, path, kind=kind, verdict=verdict, since=since, before=before, limit=limit)

    async def _pin(self, name: str, build: str) -> str:
        """An id, since `latest` may be another build after a reconnection."""
        return str((await self._api.call("GET", route("templates", name, "builds", build)))["id"]) if build == "latest" else build

    async def cancel(self, name: str, *, build: str = "latest") -> None:
        await self._api.call("DELETE", route("templates", name, "builds", build))

    async def builds(self, name: str, *, limit: int | None = None, offset: int = 0) -> builtins.list[wire.Build]:
        return cast(list[wire.Build], await self._api.call("GET", route("templates", name, "builds"), params={"limit": limit, "offset": offset}))

    async def get(self, name: str) -> wire.Template:
        return cast(wire.Template, await self._api.call("GET", route("templates", name)))

    async def list(self, *, owner: Literal["all", "team", "system", "cache"] = "all", query: str | None = None) -> builtins.list[wire.Template]:
        return cast(list[wire.Template], await self._api.call("GET", "/templates", params={"owner": owner, "q": query}))

    async def delete(self, name: str) -> None:
        await self._api.call("DELETE", route("templates", name))


def _change(recipe: Recipe) -> dict[str, Any] | None:
    """Rules alone leave the rest of a template's recipe as it is."""
    if recipe.keys() <= {"egress", "network"}:
        return given(network=rules(recipe.get("egress"), recipe.get("network"))) or None
    return _spec(recipe)


def _spec(recipe: Recipe) -> dict[str, Any]:
    if unknown := recipe.keys() - Recipe.__optional_keys__:
        raise invalid(f"a template's recipe takes {', '.join(sorted(Recipe.__optional_keys__))}; not {', '.join(sorted(unknown))}")
    steps = recipe.get("steps") or ()
    return given(
        **(given(**{"from": recipe.get("image")}, from_template=recipe.get("template")) or {"from_template": "emberbox/base"}),
        steps=[{"run": step} if isinstance(step, str) else step for step in ([steps] if isinstance(steps, str) else steps)],
        agent=recipe.get("agent"),
        start_cmd=recipe.get("start_command"),
        ready_cmd=recipe.get("ready_command"),
        network=rules(recipe.get("egress"), recipe.get("network")),
    )
