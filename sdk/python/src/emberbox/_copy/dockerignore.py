"""Docker's rules for what a context leaves out. Its tests read sdk/testdata/dockerignore.json, which is checked against Docker's own code."""

import math
import os
import posixpath
import re
from typing import Literal, NamedTuple

from .._errors import invalid

_WILDCARDS = {"**/": "(.*/)?", "**": "(.*/)?", "*": "[^/]*", "?": "[^/]"}
_TOKEN = re.compile(r"\*\*/?|\[\^?(?:\\.|[^\\\]])+\]|\\.|.", re.DOTALL)


class _Rule(NamedTuple):
    is_exception: bool
    """Whether it brings back what an earlier rule left out."""
    expression: re.Pattern[str]
    """Matches a path, and all that is under it."""
    start: str
    """The text before its first wildcard."""
    depth: float
    """How many parts the paths that it names have."""


class Dockerignore:
    """The rules of a .dockerignore, which errors call `file`. Its methods take paths from the top of the context."""

    def __init__(self, text: str = "", file: str = "") -> None:
        self._rules: list[_Rule] = []
        self._spared: set[str] = set()
        for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
            if line.startswith("#") or not line.strip():
                continue
            try:
                self._rules.append(_compile(line.strip()))
            except re.error as error:
                raise invalid(f"line {number} of {file!r} is no pattern; look for a lone !, a [ that is not closed, or a \\ at its end") from error

    def add(self, action: Literal["ignore", "keep"], path: str) -> None:
        """Adds a rule of the SDK's own, for a path and all that is under it."""
        self._rules.append(_Rule(action == "keep", re.compile(re.escape(path) + r"(/|\Z)"), path, path.count("/") + 1))

    def spare(self, path: str) -> None:
        """Is "keep" for a file, but stays quick however many there are."""
        while path not in self._spared:
            self._spared.add(path)
            path = posixpath.dirname(path)

    def ignores(self, path: str) -> bool:
        return path not in self._spared and next((not rule.is_exception for rule in reversed(self._rules) if rule.expression.match(path)), False)

    def may_keep_under(self, directory: str) -> bool:
        """Whether an exception could bring back something in a directory that is ignored. If not, it need not be read."""
        inside = directory + "/"
        deeper = (rule for rule in self._rules if rule.is_exception and rule.depth > inside.count("/"))
        return any(inside.startswith(rule.start) or rule.start.startswith(inside) for rule in deeper)


def _compile(line: str) -> _Rule:
    written = line.removeprefix("!").strip().replace(os.sep, "/")
    if not written:
        raise re.error("it has no path")
    pattern = posixpath.normpath(written).lstrip("/")
    return _Rule(
        is_exception=line.startswith("!"),
        expression=re.compile(_TOKEN.sub(_translate_token, pattern) + r"(/|\Z)", re.DOTALL),
        start=re.split(r"[*?[\\]", pattern)[0],
        depth=math.inf if "**" in pattern else pattern.count("/") + 1,
    )


def _translate_token(found: re.Match[str]) -> str:
    token, rest = found[0], found.string[found.end() :]
    # Only at the end, or at the start of plain text, does ** match a part of a name.
    if token == "**" and (not rest or (found.start() == 0 and not re.search(r"[*?[\]\\]", rest))):
        return ".*"
    if token in ("[", "\\"):
        raise re.error("it is unfinished")
    if token.startswith("["):
        return "[" + re.sub(r"\\.|[^-^]", _literal, token[1:-1]) + "]"
    return _WILDCARDS.get(token) or _literal(found)


def _literal(found: re.Match[str]) -> str:
    """The expression for one character, which may follow a backslash."""
    return re.escape(found[0][-1])
