# Generated from _async/runs.py by `make -C sdk/python generate`. Do not edit.
import builtins
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from typing import TypedDict, cast

from typing_extensions import Self

from .. import wire
from .._errors import SandboxError
from .._results import AgentEvent, RunResult, agent_event
from ._runtime import scoped, shielded, tell
from .api import ignoring
from .link import Link


class PromptOptions(TypedDict, total=False):
    model: str | None
    budget: wire.Budget | None
    mcp_servers: Mapping[str, wire.MCPServer] | None
    args: Sequence[str] | None
    pause_when_done: bool
    new_conversation: bool


class Run:
    """A prompt to a sandbox's agent, which depends on no connection. Iterate it for its events; `with` cancels it."""

    def __init__(self, link: Link, info: wire.Run) -> None:
        self._link = link
        self.id = info["id"]
        self.info = info

    def __repr__(self) -> str:
        return f"<Run {self.id}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.info["status"] in ("queued", "running"):
            with shielded(), ignoring("not_found"):
                self.cancel()

    def __iter__(self) -> Generator[AgentEvent, None]:
        return self.events()

    def refresh(self) -> wire.Run:
        self.info = cast(wire.Run, self._link.call("GET", "runs", self.id))
        return self.info

    def events(self, offset: int = 0) -> Generator[AgentEvent, None]:
        """Yields all events from an offset, as they come. After the last, `end`, it raises if the run did not succeed."""
        with closing(self._link.api.follow(self._link.route("runs", self.id, "events"), {"offset": offset})) as events:
            for event in events:
                self.info = event.get("run", self.info)
                yield agent_event(event)
                if event["type"] == "end":
                    break
        if failure := self.info.get("error"):
            raise SandboxError(failure["code"], failure["message"], run=self.info)

    def wait(self, on_output: Callable[[AgentEvent], object] | None = None) -> RunResult:
        """Returns the result. A run that did not succeed raises SandboxError, whose `run` describes it."""
        with closing(self.events()) as events:
            for event in events:
                tell(on_output, event)
        return RunResult(self.id, self.info["message"], self.info["exit_code"], self.info["usage"], self.info["usage"]["cost_usd"])

    def cancel(self) -> None:
        """Ends it and all that it started, unless it has ended."""
        self.info = self._link.call("POST", "runs", self.id, "cancel", safe=True)

    @scoped
    def resume(self, *, budget: wire.Budget | None = None) -> "Run":
        """Starts a new run that takes up this one, which was interrupted, was cancelled or failed.

        A run can be taken up only once. Each part of `budget` replaces this run's, and 0 lifts that limit.
        """
        return Run(self._link, self._link.call("POST", "runs", self.id, "continue", json={"budget": budget or {}}))


class Runs:
    """The prompts that a sandbox's agent has had. Looking does not wake it."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def get(self, id: str = "latest") -> Run:
        return Run(self._link, self._link.call("GET", "runs", id))

    def list(self, *, limit: int | None = None, offset: int = 0) -> builtins.list[Run]:
        """Newest first."""
        return [Run(self._link, info) for info in self._link.call("GET", "runs", params={"limit": limit, "offset": offset})]

    def inherited(self, *, limit: int | None = None, offset: int = 0) -> builtins.list[wire.Run]:
        """The runs from before this sandbox was forked, newest first. Each names the sandbox that it ran in."""
        params = {"limit": limit, "offset": offset, "before_fork": "true"}
        return cast(builtins.list[wire.Run], self._link.call("GET", "runs", params=params))
