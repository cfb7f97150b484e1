"""MicroVM sandboxes that pause, snapshot and fork. `emberbox.aio` has the same names, for asyncio."""

from ._sync import *  # noqa: F403
