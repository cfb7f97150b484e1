"""The local side of a build: which file of a directory describes it, and which files it gets."""

import hashlib
import math
import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .. import wire
from .._errors import SandboxError, invalid
from .dockerignore import Dockerignore
from .exclude import Exclusions
from .git import list_tracked
from .plan import Plan

MAX_BYTES = 2 << 30
MAX_ENTRIES = 500_000
_MAX_DOCKERFILE_BYTES = 256 << 10


class Source(NamedTuple):
    """The file that describes a build, if any does, by its path from the context's top."""

    dockerfile: str | None = None
    devcontainer: str | None = None


class Context:
    """A local directory that a build may copy from."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        if not isinstance(directory, str | os.PathLike) or not os.path.isdir(directory):
            raise invalid(f"context must be the path of a directory, unlike {directory!r}")
        self._top = Path(directory)

    def locate(self, option: str, path: object) -> str:
        """The path of a file from the top."""
        if not isinstance(path, str | os.PathLike) or not os.path.isfile(self._top / path):
            raise invalid(f"{option} must be the path of a file, from the top of the context {str(self._top)!r}, unlike {str(path)!r}")
        return os.path.relpath(self._top / path, self._top).replace(os.sep, "/")

    def find_source(self) -> Source:
        """Finds a Dockerfile at the top, or else a dev container."""
        if (self._top / "Dockerfile").is_file():
            return Source(dockerfile="Dockerfile")
        return self.find_devcontainer("no Dockerfile and no dev container; give dockerfile, devcontainer, image or template")

    def find_devcontainer(self, lack: str = "no .devcontainer/devcontainer.json; give devcontainer the path of that file") -> Source:
        for pattern in (".devcontainer/devcontainer.json", ".devcontainer.json", ".devcontainer/*/devcontainer.json"):
            found = sorted(path.relative_to(self._top).as_posix() for path in self._top.glob(pattern) if path.is_file())
            if len(found) > 1:
                raise invalid(f"{str(self._top)!r} has several dev containers; give devcontainer one of {', '.join(found)}")
            if found:
                return Source(devcontainer=found[0])
        raise invalid(f"{str(self._top)!r} has {lack}")

    def read_dockerfile(self, name: str) -> wire.Dockerfile:
        if (self._top / name).stat().st_size > _MAX_DOCKERFILE_BYTES:
            raise invalid(f"{name!r} is over 256 KiB; move long scripts into files, and COPY them")
        try:
            return {"text": (self._top / name).read_bytes().decode("utf-8-sig"), "name": name}
        except UnicodeDecodeError as error:
            raise invalid(f"{name!r} is not UTF-8; save it as UTF-8") from error

    def plan(self, source: Source, copies: Sequence[str], exclusions: Exclusions, everything: bool, allow_secrets: bool) -> Plan:
        """Lists what a build gets: all that `copies` name but what .dockerignore names, and for a dev container, what git ignores."""
        dockerignore = self._read_dockerignore(source.dockerfile)
        if source.devcontainer:
            self._keep_devcontainer(source.devcontainer, dockerignore)
        everything = everything or not source.devcontainer
        plan_of = partial(
            Plan, self._top, exclusions, everything, allow_secrets, dockerignore=dockerignore, needed=source.devcontainer or "", max_entries=MAX_ENTRIES
        )
        plan = self._plan_copies(copies, plan_of) or plan_of(is_wanted=lambda name: everything or posixpath.basename(name) != ".git")
        if len(plan.names) > MAX_ENTRIES:
            raise self._too_large(f"over {MAX_ENTRIES:,} entries", _heaviest(plan, (1 for _ in plan.names), "{:,} entries".format))
        if sum(plan.sizes) > MAX_BYTES:
            raise self._too_large(f"{in_mib(sum(plan.sizes))}, and 2 GiB is the most", _heaviest(plan, plan.sizes, in_mib))
        return plan

    def _plan_copies(self, patterns: Sequence[str], plan_of: Callable[..., Plan]) -> Plan | None:
        """Plans only what some copy steps name. If they name a link, which may lead anywhere in the context, it returns None."""
        cleaned = [posixpath.normpath(f"./{str(pattern).strip()}") for pattern in patterns]
        if "." in cleaned:
            return None
        others = Dockerignore("\n".join(["*", *(f"!{pattern}" for pattern in cleaned)]), "the copy steps")
        plan = plan_of(is_wanted=lambda name: not others.ignores(name) or others.may_keep_under(name))
        depth = max(pattern.count("/") for pattern in cleaned)
        return None if any(name.count("/") <= depth and (self._top / name).is_symlink() for name in plan.names) else plan

    def _read_dockerignore(self, dockerfile: str | None) -> Dockerignore:
        """As under Docker, a Dockerfile's own ignore file takes the place of the context's."""
        has_own = dockerfile and (self._top / f"{dockerfile}.dockerignore").is_file()
        file = self._top / (f"{dockerfile}.dockerignore" if has_own else ".dockerignore")
        dockerignore = Dockerignore(os.fsdecode(file.read_bytes()) if file.is_file() else "", str(file))
        if has_own:
            # The builder would apply the context's file, if it found that there.
            dockerignore.add("ignore", ".dockerignore")
        return dockerignore

    def _keep_devcontainer(self, path: str, dockerignore: Dockerignore) -> None:
        """A .dockerignore is written for an image. It often lists what git tracks, which a workspace needs, and the files that the server must read."""
        if path.startswith("../"):
            raise invalid(f"devcontainer must be inside the context, unlike {path!r}")
        folder = posixpath.dirname(path)
        dockerignore.add("keep", folder or path)
        dockerfiles = re.findall(r'"dockerfile"\s*:\s*"([^"]+)"', os.fsdecode((self._top / path).read_bytes()), re.IGNORECASE)
        for name in [".dockerignore", *(posixpath.join(folder, dockerfile) for dockerfile in dockerfiles), *list_tracked(self._top.resolve())]:
            dockerignore.spare(posixpath.normpath(name))

    def _too_large(self, fault: str, largest: str) -> SandboxError:
        return invalid(
            f"the context {str(self._top)!r} has {fault}, so nothing was uploaded; "
            f"its largest parts are {largest}; list what the build does not need in .dockerignore"
        )


def in_mib(size: int) -> str:
    return f"{math.ceil(size / (1 << 20)):,} MiB"


def _heaviest(plan: Plan, weights: Iterable[int], show: Callable[[int], str]) -> str:
    """Names the five heaviest things at the top of a plan."""
    totals: Counter[str] = Counter()
    for name, weight in zip(plan.names, weights, strict=True):
        totals[name.partition("/")[0]] += weight
    return ", ".join(f"{name!r} ({show(weight)})" for name, weight in totals.most_common(5))


def digest_of(plan: Plan) -> str:
    sha256 = hashlib.sha256()
    for piece in plan.pack():
        sha256.update(piece)
    return f"sha256:{sha256.hexdigest()}"


def pack_again(plan: Plan, digest: str) -> Generator[bytes, None, None]:
    """The archive is packed a second time, so that it is never held."""
    sha256 = hashlib.sha256()
    for piece in plan.pack():
        sha256.update(piece)
        yield piece
    if f"sha256:{sha256.hexdigest()}" != digest:
        raise invalid("the context changed while it was read; build again once nothing writes to it, or list what changes in .dockerignore")
