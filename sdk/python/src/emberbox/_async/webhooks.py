from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Literal, cast

from .. import wire
from .._options import given, route, strings
from .api import Api


class Webhooks:
    """The team's webhooks, each found by its name or id. Every call needs an admin."""

    def __init__(self, api: Api) -> None:
        self._api = api

    async def create(self, name: str, url: str, *, events: Sequence[str] | None = None, format: Literal["standard", "slack"] | None = None) -> wire.Webhook:
        """Adds a webhook. No later call returns its signing `secret`."""
        spec = given(name=name, url=url, events=strings(events), format=format)
        return cast(wire.Webhook, await self._api.call("POST", "/webhooks", json=spec))

    async def get(self, name: str) -> wire.Webhook:
        return cast(wire.Webhook, await self._api.call("GET", route("webhooks", name)))

    async def list(self) -> builtins.list[wire.Webhook]:
        return cast(list[wire.Webhook], await self._api.call("GET", "/webhooks"))

    async def delete(self, name: str) -> None:
        """Removes it, with its deliveries."""
        await self._api.call("DELETE", route("webhooks", name))

    async def test(self, name: str) -> wire.Delivery:
        """Sends a test now. The delivery has an `error` unless the receiver took it."""
        return cast(wire.Delivery, await self._api.call("POST", route("webhooks", name, "test")))

    async def deliveries(
        self, name: str, *, status: Literal["pending", "delivered", "failed"] | None = None, limit: int | None = None, offset: int = 0
    ) -> builtins.list[wire.Delivery]:
        """Up to 200 of its deliveries, newest first."""
        params = {"status": status, "limit": limit, "offset": offset}
        return cast(list[wire.Delivery], await self._api.call("GET", route("webhooks", name, "deliveries"), params=params))

    async def resend(self, name: str, delivery_id: str) -> wire.Delivery:
        """Makes one more attempt at a delivery now. It has an `error` unless the receiver took it."""
        return cast(wire.Delivery, await self._api.call("POST", route("webhooks", name, "deliveries", delivery_id, "resend")))
