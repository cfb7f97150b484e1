import os
import pathlib
import posixpath
import secrets
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

from .._copy.exclude import Exclusions
from .._copy.plan import Plan
from .._copy.staging import Staging, overwrites_git
from .._errors import invalid
from .._results import FileInfo, Listing, Skipped, file_info
from ._runtime import blocking, shielded
from .api import Request, decode, ignoring
from .content import Content, chunks, from_blocking, is_whole, to_bytes
from .link import Link, Path
from .watch import Watch


class Files:
    """A sandbox's files. Relative paths start at its working directory, and each call resumes it if it is paused."""

    def __init__(self, link: Link) -> None:
        self._link = link

    async def read(self, path: Path) -> bytes:
        return (await self._link.send("GET", "/files", self._about(path))).content

    async def read_text(self, path: Path, encoding: str = "utf-8", errors: str = "strict") -> str:
        return (await self.read(path)).decode(encoding, errors)

    def read_stream(self, path: Path, *, zip: bool = False) -> AsyncGenerator[bytes, None]:
        """Yields a file in pieces, or with `zip`, an archive of a directory."""
        return self._stream(path, format="zip" if zip else None)

    async def _stream(self, path: Path, **params: Any) -> AsyncGenerator[bytes, None]:
        async with aclosing(await self._link.send("GET", "/files", self._about(path, **params), stream=True)) as response:
            with self._link.api.translating("GET"):
                async for chunk in response.aiter_bytes():
                    yield chunk

    async def write(self, path: Path, content: Content, *, mode: int | None = None, owner: str | None = None) -> int:
        """Writes a file whole or not at all, makes its parents, and returns its size. Open files and iterables are streamed."""
        if mode is not None and not (isinstance(mode, int) and 0 <= mode <= 0o7777):
            raise invalid(f"mode must be a number such as 0o600; it is {mode!r}")
        request = self._about(path, mode=None if mode is None else f"{mode:04o}", owner=owner)
        request["content"] = to_bytes(content) if is_whole(content) else chunks(content)
        return int(decode(await self._link.send("POST", "/files", request))["size"])

    async def upload(self, local: Path, path: Path, *, mode: int | None = None, owner: str | None = None) -> int:
        """Streams a file of this machine into the sandbox."""
        with await blocking(pathlib.Path(local).open, "rb") as file:
            return await self.write(path, file, mode=mode, owner=owner)

    async def download(self, path: Path, local: Path, *, zip: bool = False) -> None:
        """Streams a file to this machine. `local` is replaced only once all has come."""
        partial = pathlib.Path(local).parent / f".emberbox-{secrets.token_hex(8)}"
        try:
            with await blocking(partial.open, "xb") as file:
                async with aclosing(self.read_stream(path, zip=zip)) as pieces:
                    async for piece in pieces:
                        await blocking(file.write, piece)
            os.replace(partial, local)
        finally:
            partial.unlink(missing_ok=True)

    async def upload_dir(
        self, local: Path, path: Path, *, all: bool = False, exclude: Sequence[str] = (), allow_secrets: bool = False, owner: str | None = None
    ) -> Skipped:
        """Streams what is in a local directory into the directory `path`, without what git ignores. It refuses to send a key or to overwrite a `.git`."""
        directory = self._link.resolve(path)
        plan = await blocking(Plan, pathlib.Path(local), Exclusions(exclude), all, allow_secrets)
        for place in [directory, *(posixpath.join(directory, name) for name in plan.names)]:
            if posixpath.basename(place) == ".git" and await self.exists(place):
                raise overwrites_git(place)
        params = {"directory": directory, "owner": owner}
        # An empty archive goes first, because a refusal in the middle of a large one may be lost with the connection.
        await self._link.send("POST", "/files", {"params": params})
        async with aclosing(from_blocking(plan.pack())) as archive:
            await self._link.send("POST", "/files", {"params": params, "content": archive})
        return Skipped(ignored=plan.ignored, special=plan.special)

    async def download_dir(self, path: Path, local: Path, *, exclude: Sequence[str] = ()) -> Skipped:
        """Streams what is in the directory `path` into a local one, which changes only once all has come. It refuses to overwrite a `.git`."""
        staging = Staging(pathlib.Path(local), Exclusions(exclude))
        try:
            async with aclosing(self._stream(path, format="tar", exclude=list(exclude))) as pieces:
                async for piece in pieces:
                    await blocking(staging.feed, piece)
            await blocking(staging.finish)
        finally:
            with shielded():
                await blocking(staging.close)
        return Skipped(ignored=[], special=staging.special)

    async def stat(self, path: Path) -> FileInfo:
        return file_info(decode(await self._link.send("GET", "/files", self._about(path, format="stat"))))

    async def exists(self, path: Path) -> bool:
        with ignoring("not_found"):
            await self.stat(path)
            return True
        # A sandbox that is gone is an error still.
        await self._link.call("GET")
        return False

    async def list(self, path: Path = ".") -> Listing:
        listing = await self._link.call("GET", "files", params={"path": self._link.resolve(path)})
        return Listing(map(file_info, listing["entries"]), listing["truncated"])

    async def mkdir(self, path: Path, *, owner: str | None = None) -> bool:
        """Makes a directory with its parents. Returns false if it was there already."""
        return (await self._link.send("POST", "/files/directory", self._about(path, owner=owner))).status_code == 201

    async def move(self, path: Path, to: Path, *, overwrite: bool = False) -> None:
        """Gives a file or a directory the path `to`, and makes its parents. What is there already is a `conflict`, unless `overwrite` is set."""
        await self._link.send("POST", "/files/move", self._about(path, to=self._link.resolve(to), overwrite=overwrite))

    async def watch(self, path: Path = ".", *, recursive: bool = False, exclude: Sequence[str] = ()) -> Watch:
        """Watches a directory. Every change after this returns is in the watch, which must be closed."""
        request = self._about(path, recursive=recursive, exclude=exclude)
        return Watch(self._link.api, await self._link.send("GET", "/files/watch", request, stream=True))

    async def remove(self, path: Path, *, recursive: bool = False) -> None:
        await self._link.send("DELETE", "/files", self._about(path, recursive=recursive))

    def _about(self, path: Path, **params: Any) -> Request:
        return {"params": {"path": self._link.resolve(path), **params}}
