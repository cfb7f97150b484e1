from __future__ import annotations

import builtins
from collections.abc import Sequence
from datetime import datetime
from typing import cast

from .. import wire
from .._options import credentials, given, moment, route, strings
from .api import Api
from .link import Link


class Secrets:
    """The team's vault. No call returns a secret's value."""

    def __init__(self, api: Api) -> None:
        self._api = api

    async def create(
        self,
        name: str,
        value: str | None = None,
        *,
        provider: str | None = None,
        hosts: Sequence[str] | None = None,
        auth: wire.Auth | None = None,
        endpoint: wire.Endpoint | None = None,
        access_key_id: str | None = None,
        session_token: str | None = None,
        allow_new_credentials: bool | None = None,
        default: bool | None = None,
    ) -> wire.Secret:
        """Adds a secret. Give `provider`, `hosts` or a model `endpoint`, unless its name is well known."""
        if not (endpoint and endpoint.get("no_key")):
            credentials({name: value})
        spec = given(name=name, value=value or "", provider=provider, hosts=strings(hosts), auth=auth, endpoint=endpoint, default=default)
        aws = given(access_key_id=access_key_id, session_token=session_token, allow_new_credentials=allow_new_credentials)
        return cast(wire.Secret, await self._api.call("POST", "/secrets", json=spec | aws))

    async def update(
        self, name: str, value: str | None = None, *, access_key_id: str | None = None, session_token: str | None = None, default: bool | None = None
    ) -> wire.Secret:
        """Gives it a new value, which the next request uses, or makes it the one that agents get for its provider."""
        changes = given(value=value, access_key_id=access_key_id, session_token=session_token, default=default)
        return cast(wire.Secret, await self._api.call("PATCH", route("secrets", name), json=changes))

    async def get(self, name: str) -> wire.Secret:
        return cast(wire.Secret, await self._api.call("GET", route("secrets", name)))

    async def list(self, *, revoked: bool = False) -> builtins.list[wire.Secret]:
        """The vault, or with `revoked`, the secrets that it no longer has."""
        return cast(list[wire.Secret], await self._api.call("GET", "/secrets", params={"revoked": revoked}))

    async def delete(self, name: str) -> None:
        """Revokes it, and cuts the connections that used it."""
        await self._api.call("DELETE", route("secrets", name))

    async def audit(self, name: str, *, since: datetime | None = None, before: int | None = None, limit: int = 50) -> builtins.list[wire.NetworkEvent]:
        """Up to 200 requests that used it or tried to, newest first, even once it is revoked. `before` is a row's id."""
        params = {"since": moment(since), "before": before, "limit": limit}
        return cast(list[wire.NetworkEvent], await self._api.call("GET", route("secrets", name, "audit"), params=params))

    async def sandboxes(self, name: str) -> builtins.list[wire.SecretUser]:
        """The sandboxes that it is bound to."""
        return cast(list[wire.SecretUser], await self._api.call("GET", route("secrets", name, "sandboxes")))

    async def providers(self) -> builtins.list[wire.Provider]:
        """The services whose hosts and headers are known."""
        return cast(list[wire.Provider], await self._api.call("GET", "/providers"))


class Bindings:
    """The vault's secrets that one sandbox may use."""

    def __init__(self, link: Link) -> None:
        self._link = link

    async def bind(self, variable: str, secret: str | None = None) -> wire.Binding:
        """Gives later commands a stand-in for a secret, by default the one that has the variable's name."""
        return cast(wire.Binding, await self._link.call("POST", "secrets", json={"env_key": variable, "secret_name": secret or variable}))

    async def unbind(self, variable: str) -> None:
        await self._link.call("DELETE", "secrets", variable)
