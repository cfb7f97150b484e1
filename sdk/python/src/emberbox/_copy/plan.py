"""What the upload of a directory will send."""

import math
import os
import stat
import tarfile
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

from .._errors import invalid
from .dockerignore import Dockerignore
from .exclude import Exclusions
from .git import ignored_from_above, ignored_in
from .keys import refuse_secrets

_PIECE = 256 << 10
_TYPES = {stat.S_IFREG: tarfile.REGTYPE, stat.S_IFDIR: tarfile.DIRTYPE, stat.S_IFLNK: tarfile.SYMTYPE}


class Plan:
    """It is made first, so that a refusal comes before any write. Its names are relative, and each directory comes before what it holds."""

    def __init__(
        self,
        local: Path,
        exclusions: Exclusions,
        everything: bool,
        allow_secrets: bool,
        *,
        dockerignore: Dockerignore | None = None,
        is_wanted: Callable[[str], bool] = lambda _: True,
        needed: str = "",
        max_entries: float = math.inf,
    ) -> None:
        """The file `needed` is sent even if git ignores it, or its directory. The plan is left unfinished once it has more names than `max_entries`."""
        self.names: list[str] = []
        self.sizes: list[int] = []
        self.ignored: list[str] = []
        self.special: list[str] = []
        self._top = local.resolve(strict=True)
        self._exclusions = exclusions
        self._allow_secrets = allow_secrets
        self._dockerignore = dockerignore or Dockerignore()
        self._is_wanted = is_wanted
        self._needed = needed
        self._max_entries = max_entries
        from_above = None if everything else ignored_from_above(self._top)
        # A directory that is named is copied, and whole if git ignores it.
        self._asks_git = not everything and self._top not in (from_above or ())
        self._walk(self._top, from_above)

    def _walk(self, directory: Path, inherited: set[Path] | None) -> None:
        paths = sorted(directory.iterdir())
        ignored = ignored_in(directory, inherited) if self._asks_git else None
        for path in paths:
            if len(self.names) > self._max_entries:
                return
            name = path.relative_to(self._top).as_posix()
            is_listed = self._dockerignore.ignores(name)
            if self._exclusions.match(name) or not self._is_wanted(name) or (is_listed and not self._dockerignore.may_keep_under(name)):
                continue
            if ignored and path in ignored and not f"{self._needed}/".startswith(f"{name}/"):
                self.ignored.append(name)
                continue
            info = path.lstat()
            kind = stat.S_IFMT(info.st_mode)
            if is_listed and kind != stat.S_IFDIR:
                continue
            if kind not in _TYPES:
                self.special.append(name)
                continue
            if kind == stat.S_IFREG and not self._allow_secrets:
                refuse_secrets(path)
            self.names.append(name)
            self.sizes.append(info.st_size if kind == stat.S_IFREG else 0)
            if kind == stat.S_IFDIR:
                self._walk(path, ignored)
            # A directory that .dockerignore lists stays only for the sake of what an exception keeps in it.
            if is_listed and self.names[-1] == name:
                self.names.pop()
                self.sizes.pop()

    def pack(self) -> Generator[bytes, None, None]:
        """Yields a tar archive, in pieces that are never empty."""
        pending = bytearray()
        for name in self.names:
            for piece in _pack_entry(self._top / name, name):
                pending += piece
                if len(pending) >= _PIECE:
                    yield bytes(pending)
                    pending.clear()
        yield bytes(pending) + bytes(2 * tarfile.BLOCKSIZE)


def _pack_entry(path: Path, name: str) -> Iterator[bytes]:
    info = path.lstat()
    header = tarfile.TarInfo(name)
    header.type = _TYPES[stat.S_IFMT(info.st_mode)]
    header.mode = stat.S_IMODE(info.st_mode)
    header.mtime = int(info.st_mtime)
    header.size = info.st_size if header.isreg() else 0
    header.linkname = os.readlink(path) if header.issym() else ""
    yield header.tobuf(tarfile.GNU_FORMAT)
    if not header.isreg():
        return
    with path.open("rb") as file:
        while left := header.size - file.tell():
            piece = file.read(min(left, _PIECE))
            if not piece:
                raise invalid(f"{str(path)!r} shrank while it was read; copy it again once nothing writes to it")
            yield piece
    yield bytes(-header.size % tarfile.BLOCKSIZE)
