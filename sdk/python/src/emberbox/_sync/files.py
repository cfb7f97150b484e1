# Generated from _async/files.py by `make -C sdk/python generate`. Do not edit.
import os
import pathlib
import secrets
from collections.abc import Generator
from contextlib import closing
from typing import Any

from .._errors import invalid
from .._results import FileInfo, Listing, file_info
from ._runtime import blocking
from .api import Request, decode, ignoring
from .content import Content, chunks, is_whole, to_bytes
from .link import Link, Path


class Files:
    """A sandbox's files. Relative paths start at its working directory, and each call resumes it if it is paused."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def read(self, path: Path) -> bytes:
        return (self._link.send("GET", "/files", self._about(path))).content

    def read_text(self, path: Path, encoding: str = "utf-8", errors: str = "strict") -> str:
        return (self.read(path)).decode(encoding, errors)

    def read_stream(self, path: Path, *, zip: bool = False) -> Generator[bytes, None]:
        """Yields a file in pieces, or with `zip`, an archive of a directory."""
        with closing(self._link.send("GET", "/files", self._about(path, format="zip" if zip else None), stream=True)) as response:
            with self._link.api.translating("GET"):
                for chunk in response.iter_bytes():
                    yield chunk

    def write(self, path: Path, content: Content, *, mode: int | None = None) -> int:
        """Writes a file whole or not at all, makes its parents, and returns its size. Open files and iterables are streamed."""
        if mode is not None and not (isinstance(mode, int) and 0 <= mode <= 0o7777):
            raise invalid(f"mode must be a number such as 0o600; it is {mode!r}")
        request = self._about(path, mode=None if mode is None else f"{mode:04o}")
        request["content"] = to_bytes(content) if is_whole(content) else chunks(content)
        return int(decode(self._link.send("POST", "/files", request))["size"])

    def upload(self, local: Path, path: Path, *, mode: int | None = None) -> int:
        """Streams a file of this machine into the sandbox."""
        with blocking(pathlib.Path(local).open, "rb") as file:
            return self.write(path, file, mode=mode)

    def download(self, path: Path, local: Path, *, zip: bool = False) -> None:
        """Streams a file to this machine. `local` is replaced only once all has come."""
        partial = pathlib.Path(local).parent / f".emberbox-{secrets.token_hex(8)}"
        try:
            with blocking(partial.open, "xb") as file:
                with closing(self.read_stream(path, zip=zip)) as pieces:
                    for piece in pieces:
                        blocking(file.write, piece)
            os.replace(partial, local)
        finally:
            partial.unlink(missing_ok=True)

    def stat(self, path: Path) -> FileInfo:
        return file_info(decode(self._link.send("GET", "/files", self._about(path, format="stat"))))

    def exists(self, path: Path) -> bool:
        with ignoring("not_found"):
            self.stat(path)
            return True
        # A sandbox that is gone is an error still.
        self._link.call("GET")
        return False

    def list(self, path: Path = ".") -> Listing:
        listing = self._link.call("GET", "files", params={"path": self._link.resolve(path)})
        return Listing(map(file_info, listing["entries"]), listing["truncated"])

    def remove(self, path: Path, *, recursive: bool = False) -> None:
        self._link.send("DELETE", "/files", self._about(path, recursive=recursive))

    def _about(self, path: Path, **params: Any) -> Request:
        return {"params": {"path": self._link.resolve(path), **params}}
