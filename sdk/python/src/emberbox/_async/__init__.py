from .._errors import SandboxError
from .._options import Checkpoints, Command, Duration, Figures, Rules, Size
from .._results import AgentEvent, CommandResult, FileEvent, FileInfo, Listing, Output, RunResult, Skipped
from .client import Emberbox, connect_sandbox, create_sandbox, list_sandboxes
from .ports import Preview
from .processes import Process
from .recipe import Recipe
from .runs import Run
from .sandbox import Sandbox
from .snapshots import Snapshot
from .terminal import Terminal
from .tries import Try
from .watch import Watch

__all__ = [
    "AgentEvent",
    "Checkpoints",
    "Command",
    "CommandResult",
    "Duration",
    "Emberbox",
    "Figures",
    "FileEvent",
    "FileInfo",
    "Listing",
    "Output",
    "Preview",
    "Process",
    "Recipe",
    "Rules",
    "Run",
    "RunResult",
    "Sandbox",
    "SandboxError",
    "Size",
    "Skipped",
    "Snapshot",
    "Terminal",
    "Try",
    "Watch",
    "connect_sandbox",
    "create_sandbox",
    "list_sandboxes",
]
