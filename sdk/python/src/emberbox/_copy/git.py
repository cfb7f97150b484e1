"""Asks git what it ignores and what it tracks."""

import os
import subprocess
import tempfile
from pathlib import Path

from .._errors import SandboxError, invalid

_PATIENCE = 300
# These would point git at another repository, as they do when the program runs in a hook.
_REPOSITORY_VARIABLES = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}


def is_tracked(file: Path) -> bool:
    try:
        _git(file.parent, "ls-files", "--error-unmatch", "--", f":(literal){file.name}")
    except SandboxError:
        return False
    return True


def list_tracked(directory: Path) -> list[str]:
    """The paths, from a directory, of the files in it that git tracks."""
    if _repository_top(directory) is None:
        return []
    return [name for name in _git(directory, "ls-files", "-z", "--recurse-submodules").split("\0") if name]


def ignored_from_above(directory: Path) -> set[Path] | None:
    """What a repository that begins above a directory ignores in it, if there is such a repository."""
    top = _repository_top(directory)
    if top is None or top == directory:
        return None
    if _git(top, "check-ignore", "--no-index", "--", f"./{directory.relative_to(top).as_posix()}", fine=(0, 1)):
        return {directory}
    return _list_ignored(directory)


def ignored_in(directory: Path, inherited: set[Path] | None) -> set[Path] | None:
    """A repository has its own rules, and any other directory inherits them. Where there are none, a .gitignore counts as in a new repository."""
    if os.path.lexists(directory / ".git") and _repository_top(directory) == directory:
        return _list_ignored(directory)
    if inherited is None and os.path.lexists(directory / ".gitignore"):
        with tempfile.TemporaryDirectory(prefix="emberbox-git-") as empty:
            _git(directory, "init", "--quiet", "--bare", "--template=", empty)
            return _list_ignored(directory, "--git-dir", empty, "--work-tree", str(directory))
    return inherited


def _repository_top(directory: Path) -> Path | None:
    """The top of the working tree that holds a directory. It needs git only if there is a .git."""
    if not any(os.path.lexists(above / ".git") for above in (directory, *directory.parents)):
        return None
    try:
        inside, _, up = _git(directory, "rev-parse", "--is-inside-work-tree", "--show-cdup").strip().partition("\n")
    except SandboxError as error:
        if "not a git repository" in error.message:
            return None
        raise
    return (directory / up).resolve() if inside == "true" else None


def _list_ignored(directory: Path, *options: str) -> set[Path]:
    """The paths include the directory itself if git ignores all that is in it. Git does not look into nested repositories."""
    listed = _git(directory, *options, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return {directory / name for name in listed.split("\0") if name}


def _git(directory: Path, *args: str, fine: tuple[int, ...] = (0,)) -> str:
    """The repository may have come from a sandbox, so its configuration gets no way to run a program: no file system monitor, and no transport."""
    env = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    env |= {"LC_ALL": "C", "GIT_ALLOW_PROTOCOL": "none"}
    command = ["git", "-C", str(directory), "-c", "core.fsmonitor=", *args]
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _failure(directory, str(error)) from error
    if done.returncode not in fine:
        raise _failure(directory, done.stderr.decode(errors="replace").strip())
    return os.fsdecode(done.stdout)


def _failure(directory: Path, complaint: str) -> SandboxError:
    return invalid(f"git cannot say what it ignores in {str(directory)!r}: {complaint!r}; install git or put that right, or pass all=True")
