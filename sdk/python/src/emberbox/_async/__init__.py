from .._errors import SandboxError
from .._options import Checkpoints, Command, Duration, Figures, Rules, Size
from .._results import AgentEvent, CommandResult, FileInfo, Listing, Output, RunResult, Skipped
from .client import Emberbox, connect_sandbox, create_sandbox, list_sandboxes
from .ports import Preview
from .processes import Process
from .recipe import Recipe
from .runs import Run
from .sandbox import Sandbox
from .snapshots import Snapshot
from .terminal import Terminal
from .tries import Try

__all__ = [
    "AgentEvent",
    "Checkpoints",
    "Command",
    "CommandResult",
    "Duration",
    "Emberbox",
    "Figures",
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
    "connect_sandbox",
    "create_sandbox",
    "list_sandboxes",
]
