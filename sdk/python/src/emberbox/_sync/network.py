# Generated from _async/network.py by `make -C sdk/python generate`. Do not edit.
from collections.abc import Generator, Sequence
from contextlib import closing
from datetime import datetime
from typing import Literal, TypeAlias, cast, get_args

from .. import wire
from .._options import moment, strings
from .api import Api
from .link import Link

Kind: TypeAlias = Literal["lookup", "connection", "request"]
Verdict: TypeAlias = Literal["allowed", "blocked", "failed"]


class Network:
    """What a sandbox may reach, and what it has tried to."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def allow(self, *rules: str) -> wire.Network:
        """Adds to the allow list, whose first rule closes all else. `all` removes every rule."""
        return cast(wire.Network, self._link.call("POST", "network", "allow", json={"rules": rules}))

    def deny(self, *rules: str) -> wire.Network:
        """Takes rules out of the allow list, or adds addresses to the deny list. `all` closes everything."""
        return cast(wire.Network, self._link.call("POST", "network", "deny", json={"rules": rules}))

    def remove(self, *rules: str) -> wire.Network:
        """Takes rules off either list, also one that a wider rule covers. Removing the last allowed rule closes the network."""
        return cast(wire.Network, self._link.call("POST", "network", "remove", json={"rules": rules}))

    def propose(self) -> wire.Proposal:
        """Proposes an allow list from the log, and changes nothing. The guest chose these hosts, so read them before you `lock`."""
        return cast(wire.Proposal, self._link.call("GET", "network", "proposal"))

    def lock(self, *rules: str) -> wire.Network:
        """Replaces the allow list, also of a paused sandbox. With no rules it closes all but the agent's model."""
        return cast(wire.Network, self._link.call("POST", "network", "lock", json={"rules": rules}))

    def log(
        self, *, kind: Kind | Sequence[Kind] = (), verdict: Verdict | None = None, since: datetime | None = None, before: int | None = None, limit: int = 200
    ) -> list[wire.NetworkEvent]:
        """The newest `limit` rows, newest first. `before` is a row's id."""
        return newest_rows(self._link.api, self._link.route("network"), kind=kind, verdict=verdict, since=since, before=before, limit=limit)

    def follow(self, *, kind: Kind | Sequence[Kind] = (), verdict: Verdict | None = None, after: int | None = None) -> Generator[wire.NetworkEvent, None]:
        """Yields the rows after an id, or else the new ones, until the sandbox is deleted."""
        if after is None:
            # With a fixed start, a reconnection before the first row misses none.
            after = max((row["id"] for row in self.log(limit=1)), default=0)
        params = {"kind": _kinds(kind), "verdict": verdict, "after": after, "follow": True}
        with closing(self._link.api.follow(self._link.route("network"), params, ends_with=self._link.route())) as rows:
            for row in rows:
                yield row


def newest_rows(
    api: Api, path: str, *, kind: Kind | Sequence[Kind], verdict: Verdict | None, since: datetime | None, before: int | None, limit: int
) -> list[wire.NetworkEvent]:
    """Reads as many pages of a sandbox's or a build's log as `limit` takes."""
    rows: list[wire.NetworkEvent] = []
    params = {"kind": _kinds(kind), "verdict": verdict, "since": moment(since), "before": before}
    while True:
        page = api.call("GET", path, params={**params, "limit": limit - len(rows)})
        rows += page["data"]
        if not page["has_more"] or len(rows) >= limit:
            return rows
        params["before"] = page["next_cursor"]


def _kinds(kind: Kind | Sequence[Kind]) -> str:
    # Without a kind, the API hides requests from a filter by verdict.
    return ",".join(strings(kind) or get_args(Kind))
