# Generated from _async/client.py by `make -C sdk/python generate`. Do not edit.
import inspect
from collections.abc import Callable, Generator
from contextlib import closing
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Concatenate, ParamSpec, TypeVar, cast

import httpx
from typing_extensions import Self

from .. import wire
from .._config import Config, find_server, trust
from .._options import Duration, whole_seconds
from .api import Api
from .native import Native
from .sandboxes import Sandboxes
from .snapshots import Snapshots
from .templates import Templates
from .tries import TeamTries
from .vault import Secrets
from .webhooks import Webhooks

P = ParamSpec("P")
T = TypeVar("T")


class Emberbox:
    """A server and a key: the arguments, else EMBERBOX_URL and EMBERBOX_API_KEY, else the CLI's config file.

    `max_retries` is for calls that are safe to repeat, and `reconnect` is how long a wait or a stream bears with a server that is away.
    With `keep_alive` it reuses connections, and should be closed. Without, it holds none between calls.
    """

    def __init__(self, *, url: str | None = None, api_key: str | None = None, max_retries: int = 4, reconnect: Duration = 300, keep_alive: bool = True) -> None:
        config = Config(*find_server(url, api_key), max_retries, whole_seconds("reconnect", reconnect))
        # Each command that is followed takes a connection, so a limit could leave none to stop one with.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20 if keep_alive else 0)
        # Local previews share one address, so a guest's cookie would go to the others, and to the API.
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
        self._api = Api(config, httpx.Client(verify=trust(), trust_env=not config.local, limits=limits, cookies=no_cookies))
        self.url = config.url
        self.sandboxes = Sandboxes(self._api)
        self.snapshots = Snapshots(self._api)
        self.tries = TeamTries(self._api)
        self.templates = Templates(self._api)
        self.secrets = Secrets(self._api)
        self.webhooks = Webhooks(self._api)
        self.native = Native(self._api)

    def __repr__(self) -> str:
        return f"<Emberbox {self.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes its connections. Its sandboxes run on."""
        self._api.http.close()

    def team(self) -> wire.Team:
        """The key's team: its quota, and what it uses, disk included."""
        return cast(wire.Team, (self._api.call("GET", "/teams"))[0])

    def events(self, *, limit: int | None = None, offset: int = 0) -> list[wire.Event]:
        """What has happened in the team, newest first."""
        return cast(list[wire.Event], self._api.call("GET", "/activity", params={"limit": limit, "offset": offset}))

    def follow_events(self, *, after: int | None = None) -> Generator[wire.Event, None]:
        """Yields the team's events without end: those after an id, or else the new ones."""
        if after is None:
            # With a fixed start, a reconnection before the first event misses none.
            after = max((event["id"] for event in self.events(limit=1)), default=0)
        with closing(self._api.follow("/events", {"after": after})) as events:
            for event in events:
                yield event


def _with_default_client(name: str, method: Callable[Concatenate[Sandboxes, P], T]) -> Callable[P, T]:
    def function(*args: P.args, **kwargs: P.kwargs) -> T:
        return method(Emberbox(keep_alive=False).sandboxes, *args, **kwargs)

    # For help(), and for frameworks that make an agent's tool of a function.
    signature = inspect.signature(method, eval_str=True)
    vars(function)["__signature__"] = signature.replace(parameters=list(signature.parameters.values())[1:])
    function.__name__ = function.__qualname__ = name
    function.__doc__ = method.__doc__
    return function


create_sandbox = _with_default_client("create_sandbox", Sandboxes.create)
connect_sandbox = _with_default_client("connect_sandbox", Sandboxes.connect)
list_sandboxes = _with_default_client("list_sandboxes", Sandboxes.list)
