"""All of `emberbox`, for asyncio."""

from ._async import *  # noqa: F403
