"""Turns arguments into what the API takes."""

import enum
import math
import shlex
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, TypeAlias, TypedDict
from urllib.parse import quote

from . import wire
from ._errors import invalid

Duration: TypeAlias = float | timedelta
"""Seconds, or a timedelta. It is rounded up to whole seconds."""


class Figures(TypedDict, total=False):
    vcpu: int
    memory_mib: int
    disk_mib: int


class Rules(TypedDict, total=False):
    allow: Sequence[str]
    deny: Sequence[str]


class Checkpoints(TypedDict):
    interval: Duration
    keep: int


class Keep(enum.Enum):
    """The default of an argument for which None means to turn something off."""

    KEEP = enum.auto()


KEEP = Keep.KEEP
Size: TypeAlias = Literal["small", "medium", "large"] | Figures
Command: TypeAlias = str | Sequence[str]
"""A line for `/bin/sh`, or a program and its arguments."""

_SIZES: dict[str, Figures] = {
    "small": {"vcpu": 1, "memory_mib": 1024, "disk_mib": 4096},
    "medium": {"vcpu": 2, "memory_mib": 2048, "disk_mib": 8192},
    "large": {"vcpu": 4, "memory_mib": 8192, "disk_mib": 32768},
}


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def changed(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not KEEP}


def route(*parts: str | int) -> str:
    """A path of which each part stays one segment."""
    for part in parts:
        if not isinstance(part, str | int) or str(part).strip() in ("", ".", ".."):
            raise invalid(f"{part!r} is not an id or a name")
    return "".join("/" + quote(str(part).strip(), safe="", errors="replace") for part in parts)


def seconds(name: str, duration: Duration | Keep | None) -> int | Keep | None:
    if duration is None or duration is KEEP:
        return duration
    return whole_seconds(name, duration)


def whole_seconds(name: str, duration: Duration) -> int:
    number = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if isinstance(number, bool) or not isinstance(number, int | float) or not 0 <= number < math.inf:
        raise invalid(f"{name} must be a number of seconds or a timedelta, and not negative; it is {duration!r}")
    return math.ceil(number)


def moment(time: datetime | None) -> str | None:
    if not isinstance(time, datetime | None):
        raise invalid(f"since must be a datetime; it is {time!r}")
    return time.astimezone().isoformat() if time else None


def strings(values: Iterable[str] | None) -> list[str] | None:
    """Takes a lone string for a list of one, rather than of its letters."""
    if not isinstance(values, Iterable | None):
        raise invalid(f"expected a list of strings, such as rules or names; it is {values!r}")
    return None if values is None else [values] if isinstance(values, str) else list(values)


def figures(size: Size | None) -> Figures:
    if isinstance(size, str) and size.strip().lower() in _SIZES:
        return _SIZES[size.strip().lower()]
    if size is None or (isinstance(size, dict) and size.keys() <= Figures.__optional_keys__):
        return size or {}
    raise invalid(f"size must be small, medium, large, or a dict of vcpu, memory_mib and disk_mib; it is {size!r}")


def rules(egress: Sequence[str] | None, network: Literal["none"] | Rules | None) -> wire.Network | None:
    if egress is not None:
        if network is not None:
            raise invalid("give egress or network, not both: egress is short for network={'allow': [...]}")
        network = {"allow": egress}
    if network is None:
        return None
    if isinstance(network, str) and network.strip().lower() == "none":
        network = {"allow": []}
    if not isinstance(network, dict) or not network.keys() <= Rules.__optional_keys__:
        raise invalid(f"network must be 'none', or a dict of allow and deny; it is {network!r}")
    deny = strings(network.get("deny"))
    if "allow" not in network:
        return {"deny_out": deny}
    # To the API, an empty allow list leaves everything open.
    allow = strings(network["allow"])
    return {"allow_out": allow, "deny_out": deny} if allow else {"deny_out": ["0.0.0.0/0"]}


def pairs(name: str, values: Mapping[str, str | None] | None) -> Mapping[str, str | None] | None:
    """Refuses the None of a variable that is not set. In a filter, leaving it out would select everything."""
    if not isinstance(values, Mapping | None):
        raise invalid(f"{name} must be a dict, not {type(values).__name__}")
    for key, value in (values or {}).items():
        if not isinstance(value, str):
            raise invalid(f"{name}[{key!r}] must be text, not {type(value).__name__}")
    return values


def credentials(keys: Mapping[str, str | wire.Credential | None] | None) -> Mapping[str, object] | None:
    if not isinstance(keys, Mapping | None):
        raise invalid(f"credentials must be a dict from variables to keys, not {type(keys).__name__}")
    for name, key in (keys or {}).items():
        value = key.get("value") if isinstance(key, Mapping) else key
        if not isinstance(value, str) or not value.strip():
            raise invalid(f"the credential {name} has no value; set it, or leave it out")
    return keys


def timers(
    auto_pause: Duration | Keep | None,
    auto_delete: Duration | Keep | None,
    idle_timeout: Duration | Keep | None,
    max_lifetime: Duration | Keep | None,
    checkpoints: Checkpoints | Keep | None,
) -> dict[str, Any]:
    schedule: object = checkpoints
    if checkpoints is not None and checkpoints is not KEEP:
        if not isinstance(checkpoints, dict) or checkpoints.keys() != Checkpoints.__required_keys__:
            raise invalid(f"checkpoints must be a dict of interval and keep; it is {checkpoints!r}")
        schedule = {"interval_seconds": seconds("interval", checkpoints["interval"]), "keep": checkpoints["keep"]}
    return {
        "timeout_seconds": seconds("auto_pause", auto_pause),
        "auto_delete_seconds": seconds("auto_delete", auto_delete),
        "idle_timeout_seconds": seconds("idle_timeout", idle_timeout),
        "max_lifetime_seconds": seconds("max_lifetime", max_lifetime),
        "checkpoints": schedule,
    }


def program(command: Command) -> dict[str, Any]:
    if isinstance(command, str):
        return {"command": command}
    if not isinstance(command, Sequence) or not command or not all(isinstance(word, str) for word in command):
        raise invalid("a command must be a string, or a list of strings that starts with the program")
    # Without arguments, the API would give it to a shell.
    return {"command": command[0], "args": list(command[1:])} if len(command) > 1 else {"command": shlex.quote(command[0])}
