"""Data on its way into a sandbox."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping
from typing import IO, Any, TypeAlias

from .._errors import invalid
from ._runtime import Pieces, blocking, each, settled

Content: TypeAlias = str | bytes | bytearray | memoryview | IO[bytes] | IO[str] | Pieces
"""Text, bytes, an open file, or an iterable of text or bytes."""

# Half of the most that one write to stdin may hold.
CHUNK = 512 << 10


def to_bytes(data: object) -> bytes:
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    if not isinstance(data, str):
        raise invalid(f"expected text or bytes, not {type(data).__name__}")
    try:
        return data.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise invalid("the text holds a lone surrogate; pass bytes instead") from None


def is_whole(content: object) -> bool:
    return isinstance(content, str | bytes | bytearray | memoryview)


def chunks(content: Content) -> AsyncIterator[bytes]:
    """Refuses a wrong type at once, before anything is sent."""
    if isinstance(content, Mapping) or not (isinstance(content, Iterable | AsyncIterable) or hasattr(content, "read")):
        raise invalid(f"expected text, bytes, an open file or an iterable of text or bytes, not {type(content).__name__}")
    return _chunks([content] if is_whole(content) else content)


async def _chunks(source: Any) -> AsyncIterator[bytes]:
    # read1 gives what a pipe has now, where read would wait for a whole chunk.
    if read := getattr(source, "read1", None) or getattr(source, "read", None):
        while block := await settled(await blocking(read, CHUNK)):
            for chunk in _split(block):
                yield chunk
    else:
        async for piece in each(source):
            for chunk in _split(piece):
                yield chunk


async def from_blocking(pieces: Iterator[bytes]) -> AsyncGenerator[bytes, None]:
    """Yields pieces that are never empty, and take a disk's time to make."""
    while piece := await blocking(next, pieces, b""):
        yield piece


def _split(piece: object) -> list[bytes]:
    data = to_bytes(piece)
    return [data[start : start + CHUNK] for start in range(0, len(data), CHUNK)]
