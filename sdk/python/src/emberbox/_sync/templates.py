# Generated from _async/templates.py by `make -C sdk/python generate`. Do not edit.
from __future__ import annotations

import builtins
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from datetime import datetime, timezone
from typing import Any, Literal, TypeAlias, cast

from typing_extensions import Unpack

from .. import wire
from .._errors import SandboxError, build_failure
from .._options import Rules, Size, figures, given, route, rules
from ._runtime import tell
from .api import Api, decode, ignoring
from .network import Kind, Verdict, newest_rows
from .recipe import Recipe, build_spec

Progress: TypeAlias = Callable[[wire.BuildOutput], object] | None


class BuildOptions(Recipe, total=False):
    egress: Sequence[str] | None
    """All that the steps and the start command may reach. Its sandboxes start with these rules, unless they are given their own."""
    network: Literal["none"] | Rules | None
    """In place of `egress`; `{}` is open. With neither, it keeps the rules that it has, or takes its parent's."""
    size: Size | None
    no_cache: bool
    """Runs every step, even those whose result is in the cache."""


class Templates:
    """What sandboxes start from. Each is named by its name or its id."""

    def __init__(self, api: Api) -> None:
        self._api = api

    def create(self, name: str, *, on_progress: Progress = None, wait: bool = True, **options: Unpack[BuildOptions]) -> wire.Template:
        """Builds a new template. If one has this name, recipe and size it is returned, and if one has only the name, that is a `conflict`."""
        return self._create(name, self._request(options, on_progress), on_progress, wait)

    def rebuild(self, name: str, *, on_progress: Progress = None, wait: bool = True, **options: Unpack[BuildOptions]) -> wire.Template:
        """Builds it again: from a whole new recipe, with other rules, or as it was and without the cache. It stays usable meanwhile, and if the build fails."""
        return self._rebuild(name, self._request(options, on_progress, has_recipe=True), on_progress, wait)

    def build(self, name: str, *, on_progress: Progress = None, wait: bool = True, **options: Unpack[BuildOptions]) -> wire.Template:
        """Makes a template match a recipe: it is created, built again, or returned as it is."""
        request = self._request(options, on_progress)
        try:
            return self._create(name, request, on_progress, wait)
        except SandboxError as error:
            # Only a refusal has a status. A failed build has none.
            if error.code != "conflict" or not error.status or not self._is_own(name):
                raise
        return self._rebuild(name, request, on_progress, wait)

    def _is_own(self, name: str) -> bool:
        with ignoring("not_found"):
            return (self.get(name))["owner"] == "team"
        return False

    def _request(self, options: BuildOptions, on_progress: Progress, *, has_recipe: bool = False) -> dict[str, Any]:
        """For a template that `has_recipe`, options without one leave it as it is."""

        def on_upload(news: str) -> None:
            line: wire.BuildOutput = {"timestamp": datetime.now(timezone.utc).isoformat(), "stream": "system", "text": news + "\n"}
            tell(on_progress, line)

        recipe = options.copy()
        request = given(**figures(recipe.pop("size", None)), no_cache=recipe.pop("no_cache", None))
        spec = given(network=rules(recipe.pop("egress", None), recipe.pop("network", None)))
        if recipe or not has_recipe:
            spec |= build_spec(self._api, recipe, on_upload)
        return request | given(build_spec=spec or None)

    def _create(self, name: str, request: dict[str, Any], on_progress: Progress, wait: bool) -> wire.Template:
        response = self._api.send("POST", "/templates", {"json": {"name": name, **request}})
        made: wire.Template = decode(response)
        if not wait:
            return made
        # The log of a build that ended long ago is no progress.
        if response.status_code == 200 and (self._api.call("GET", route("templates", made["id"], "builds", made["build_id"])))["status"] == "ready":
            return self.get(made["id"])
        return self.wait(made["id"], build=made["build_id"], on_progress=on_progress)

    def _rebuild(self, name: str, request: dict[str, Any], on_progress: Progress, wait: bool) -> wire.Template:
        build = self._api.call("POST", route("templates", name, "builds"), json=request)
        return self.wait(name, build=build["id"], on_progress=on_progress) if wait else self.get(name)

    def wait(self, name: str, *, build: str = "latest", on_progress: Progress = None) -> wire.Template:
        """Waits for a build, and raises its error if it fails. If the wait is given up, the build goes on."""
        build = self._pin(name, build)
        with closing(self.logs(name, build=build)) as lines:
            for line in lines:
                tell(on_progress, line)
        ended: wire.Build = self._api.poll(route("templates", name, "builds", build))
        if ended["status"] != "ready":
            raise build_failure(ended.get("error_message", f"the build is {ended['status']}"))
        return self.get(name)

    def logs(self, name: str, *, build: str = "latest") -> Generator[wire.BuildOutput, None]:
        """Yields a build's log from its start, as it comes, to its end."""
        with closing(self._api.follow(route("templates", name, "builds", self._pin(name, build), "logs"), {})) as lines:
            for line in lines:
                yield line
                if line.get("finished"):
                    return

    def network_log(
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
        path = route("templates", name, "builds", self._pin(name, build), "network")
        return newest_rows(self._api, path, kind=kind, verdict=verdict, since=since, before=before, limit=limit)

    def _pin(self, name: str, build: str) -> str:
        """An id, since `latest` may be another build after a reconnection."""
        return str((self._api.call("GET", route("templates", name, "builds", build)))["id"]) if build == "latest" else build

    def cancel(self, name: str, *, build: str = "latest") -> None:
        self._api.call("DELETE", route("templates", name, "builds", build))

    def builds(self, name: str, *, limit: int | None = None, offset: int = 0) -> builtins.list[wire.Build]:
        return cast(list[wire.Build], self._api.call("GET", route("templates", name, "builds"), params={"limit": limit, "offset": offset}))

    def get(self, name: str) -> wire.Template:
        return cast(wire.Template, self._api.call("GET", route("templates", name)))

    def list(self, *, owner: Literal["all", "team", "system", "cache"] = "all", query: str | None = None) -> builtins.list[wire.Template]:
        return cast(list[wire.Template], self._api.call("GET", "/templates", params={"owner": owner, "q": query}))

    def delete(self, name: str) -> None:
        self._api.call("DELETE", route("templates", name))
