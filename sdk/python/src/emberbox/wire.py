# Generated from server/openapi.yaml by `make -C sdk/python generate`. Do not edit.
"""The API's records, as typed dicts."""

from typing import Any, Literal, TypeAlias, TypedDict

from typing_extensions import NotRequired

Role: TypeAlias = Literal["viewer", "member", "admin", "owner"]
"""
Nobody can give one above their own. The default for a key or an invitation is `member`.
"""


class Quota(TypedDict):
    sandboxes: NotRequired[int]
    vcpu: NotRequired[int]
    memory_mib: NotRequired[int]
    snapshots: NotRequired[int]
    disk_mib: NotRequired[int]
    """
    Once the team uses this much, it can add no sandbox, snapshot or build. What it has goes on working.
    """


class Ceiling(TypedDict):
    templates: NotRequired[list[str]]
    """
    The team's templates, by name, or `*` for all.
    """
    images: NotRequired[bool]
    """
    Any image, and templates that it builds itself. This needs `all` in `allow_out`.
    """
    allow_out: NotRequired[list[str]]
    """
    The rules that its sandboxes start with, or `all` for the public network.
    """
    secrets: NotRequired[list[str]]
    """
    Secrets of the vault, by name.
    """
    model_secrets: NotRequired[bool]
    """
    Adds the team's default secret for each provider of agents' models.
    """


class Share(TypedDict):
    key_id: str
    key_name: str
    may_widen: bool
    """
    The key may add rules and secrets up to its ceiling, because it made the sandbox and nobody else has changed its rules or secrets.
    """


Time: TypeAlias = str


Name: TypeAlias = str
"""
Spaces around it are dropped. Names need not be unique.
"""


Metadata: TypeAlias = dict[str, str]


Access: TypeAlias = Literal["public", "private"]


PreviewAccess: TypeAlias = Literal["public", "private"]
"""
What a port gets that is published without `access`. The default is `private`, or a fork's source's. A restricted key cannot choose `public`.
"""


AutoPause: TypeAlias = int | None
"""
Pause this long after the latest start or resume, busy or idle.
"""


AutoDelete: TypeAlias = int | None
"""
Delete after this much unbroken time paused. Set while paused, it counts from then. A drain, a crash or a full host does not start it.
"""


IdleTimeout: TypeAlias = int | None
"""
Pause after this long without a command, a connection or real use of the CPU.
"""


MaxLifetime: TypeAlias = int | None
"""
Delete this long after creation, running or paused.
"""


class Checkpoints(TypedDict):
    interval_seconds: int
    keep: int


class Deadline(TypedDict):
    at: Time
    then: Literal["pause", "shut_down", "delete"]
    """
    `shut_down` is a pause that keeps only the disk.
    """


class Resources(TypedDict):
    vcpu_count: int
    memory_mib: int
    disk_mib: int


class Snapshot(TypedDict):
    id: str
    sandbox_id: str
    template_id: str | None
    kind: Literal["mem+fs"]
    status: Literal["ready"]
    name: str | None
    size_bytes: int
    """
    Its memory and disk, counting the blocks that it shares with others.
    """
    reclaimable_bytes: NotRequired[int]
    """
    The host's disk that deleting it would free: the blocks that nothing else shares. Only a get or a list has it. It is absent until it has been measured, for a moment after a change, and in a fleet while only the object store has the files.
    """
    resources: Resources
    created_at: Time
    ready_at: Time
    expires_at: NotRequired[Time]
    automatic: bool
    """
    A checkpoint.
    """
    unanswered: NotRequired[bool]
    """
    True if its guest did not answer just before it was taken, and otherwise absent. A fork or a rollback then boots from its disk.
    """
    stored: NotRequired[bool]
    """
    In a fleet, true once the object store has it. Absent until then.
    """


class Exec(TypedDict):
    command: str
    """
    A line for `/bin/sh -c`; or with `args`, the program.
    """
    args: NotRequired[list[str]]
    env: NotRequired[dict[str, str]]
    """
    Laid over the sandbox's.
    """
    working_dir: NotRequired[str]
    """
    The default is the sandbox's `working_dir`. In the layout `superserve`, the user's home takes the place of `/workspace`.
    """
    timeout_s: NotRequired[float]
    """
    Absent or 0 gives 30 over HTTP, and none over a WebSocket. Paused time does not count.
    """
    user: NotRequired[str]
    """
    `name`, `uid`, `name:group` or `uid:gid`. The default is the template's, or else root.
    """


class ExecResult(TypedDict):
    stdout: str
    """
    Bytes that are not UTF-8 become U+FFFD; `/exec/connect` keeps them.
    """
    stderr: str
    exit_code: int
    """
    124 after a timeout, 126 or 127 if the program cannot be run, 128+n after signal n.
    """
    timed_out: NotRequired[bool]
    oom_killed: NotRequired[bool]
    """
    One of its processes was killed for memory.
    """
    truncated: NotRequired[bool]
    """
    Only the first 8 MiB were kept, or less if escaping would take the answer over 10 MiB.
    """


class ExecOutput(TypedDict):
    timestamp: Time
    stdout: NotRequired[str]
    stderr: NotRequired[str]


class ExecEnd(TypedDict):
    timestamp: Time
    exit_code: int
    """
    124 after a timeout, 126 or 127 if the program cannot be run, 128+n after signal n.
    """
    timed_out: NotRequired[bool]
    oom_killed: NotRequired[bool]
    """
    One of its processes was killed for memory.
    """
    error: NotRequired[str]
    """
    Why there is no result. Then `exit_code` is -1.
    """
    code: NotRequired[str]
    """
    The error's code.
    """
    finished: Literal[True]


class Process(TypedDict):
    id: str
    """
    A fork's copy has the same one.
    """
    name: str
    argv: list[str]
    terminal: bool
    status: Literal["running", "restarting", "exited", "lost"]
    """
    A `lost` one has a `reason` and no exit code.
    """
    restart: Literal["never", "on_failure", "always"]
    """
    The wait between starts doubles from 0.5 s to a minute. A boot from disk counts as a failure.
    """
    restarts: int
    exit_code: NotRequired[int]
    """
    124 after a timeout, 126 or 127 if the program cannot be run, 128+n after signal n.
    """
    timed_out: NotRequired[bool]
    oom_killed: NotRequired[bool]
    """
    One of its processes was killed for memory.
    """
    reason: NotRequired[str]
    stopped_by: NotRequired[str]
    """
    The name of the person or the key that stopped it, if any did.
    """
    created_at: Time
    ended_at: NotRequired[Time]


class Repo(TypedDict):
    path: str
    url: NotRequired[str]
    """
    Absent for a checkout that was uploaded.
    """
    branch: NotRequired[str]
    """
    What was checked out at first. Absent for a detached head.
    """
    commit: NotRequired[str]
    """
    The commit that was brought in. Absent until the clone has ended.
    """


Prompt: TypeAlias = str


class Changes(TypedDict):
    files: int
    lines_added: int
    lines_removed: int
    partial: NotRequired[bool]
    """
    The lines of some files are not counted: those over 4 MiB, and those past 2,000 files or 64 MiB.
    """


class Check(TypedDict):
    command: str
    status: Literal["passed", "failed", "timed_out", "not_run"]
    exit_code: NotRequired[int]
    output: str
    """
    The last 4 KiB that it printed, or why it was not run.
    """
    process: NotRequired[str]
    """
    The name of the process whose log has all that it printed.
    """


class ProposedRule(TypedDict):
    rule: str
    seen: int
    """
    How many rows of the log it stands for.
    """


class Failure(TypedDict):
    code: str
    message: str
    errno: NotRequired[str]
    """
    The guest's system error, such as `EIO`.
    """


class Agent(TypedDict):
    name: str
    """
    `claude-code`, `codex`, `opencode`, or with `command`, `custom`.
    """
    command: NotRequired[list[str]]
    """
    The user's own agent. An argument `{prompt}` stands for the prompt, which otherwise comes last.
    """
    provider: NotRequired[str]
    """
    Whose models it uses, where it could use several.
    """
    model: NotRequired[str]
    """
    For runs that name none.
    """
    allow_out: list[str]
    """
    What is open for its model, beside a `network` that restricts the sandbox. `/network/deny` closes it.
    """


class Budget(TypedDict):
    cost_usd: NotRequired[float]
    tokens: NotRequired[int]
    """
    Of every kind together.
    """
    seconds: NotRequired[int]
    """
    Paused time does not count.
    """


class MCPServer(TypedDict):
    command: NotRequired[str]
    args: NotRequired[list[str]]
    env: NotRequired[dict[str, str]]
    url: NotRequired[str]
    headers: NotRequired[dict[str, str]]


class RunSpec(TypedDict):
    prompt: str
    model: NotRequired[str]
    mcp_servers: NotRequired[dict[str, MCPServer]]
    args: NotRequired[list[str]]
    """
    More arguments for the agent's program.
    """
    budget: NotRequired[Budget]
    pause_when_done: NotRequired[bool]
    """
    Pause the sandbox when the run succeeds or fails, unless another prompt is waiting.
    """
    new_conversation: NotRequired[bool]


class Spending(TypedDict):
    input_tokens: int
    """
    Not counting the two cached kinds.
    """
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None
    """
    Null until the agent names one. Codex never does.
    """


class Undoing(TypedDict):
    at: Time
    partly: bool
    """
    The snapshot was taken during the run, so its work up to then is left.
    """


class Dockerfile(TypedDict):
    text: str
    """
    Up to 256 KiB.
    """
    name: NotRequired[str]
    """
    What errors call the file, by default `Dockerfile`.
    """
    dir: NotRequired[str]
    """
    The directory of the context that `COPY` reads from, by default its top.
    """
    target: NotRequired[str]
    """
    The stage to build, by default the last.
    """
    args: NotRequired[dict[str, str]]
    """
    Values for `ARG`.
    """


Copy = TypedDict(
    "Copy",
    {
        "from": str,
        "to": str,
    },
)


class Env(TypedDict):
    key: str
    value: str
    """
    `$NAME` of a variable that is set is replaced.
    """


class User(TypedDict):
    name: str
    sudo: NotRequired[bool]


class Step(TypedDict):
    run: NotRequired[str]
    """
    A script for `/bin/sh`.
    """
    copy: NotRequired[Copy]
    env: NotRequired[Env]
    workdir: NotRequired[str]
    """
    Made if need be, and relative to the last.
    """
    user: NotRequired[User]


class Build(TypedDict):
    id: str
    template_id: str
    status: Literal["pending", "building", "snapshotting", "ready", "failed", "cancelled"]
    build_spec_hash: str
    error_message: NotRequired[str]
    """
    `<code>: <detail>`, with `bad_reference`, `image_pull_failed`, `unsupported_platform`, `image_unsafe`, `image_too_large`,
    `step_failed`, `boot_failed`, `start_cmd_failed`, `ready_cmd_failed`, `snapshot_failed`, `capacity_unavailable`,
    `build_timed_out`, `infrastructure_failed`, `build_failed` or `cancelled`.

    """
    created_at: Time
    started_at: NotRequired[Time]
    finalized_at: NotRequired[Time]


class BuildOutput(TypedDict):
    timestamp: Time
    stream: Literal["stdout", "stderr", "system"]
    text: str
    """
    With its own line ends.
    """
    finished: NotRequired[bool]
    """
    Only in the last.
    """
    status: NotRequired[Literal["pending", "building", "snapshotting", "ready", "failed", "cancelled"]]


class Event(TypedDict):
    id: int
    category: Literal["sandbox", "template", "network", "secret", "team", "access"]
    action: str
    """
    `created`, `paused`, `resumed`, `deleted`, `restarted`, `rolled_back`, `exported`, `imported`, `crashed`, `booted_from_disk`, `snapshot_created`,
    `snapshot_deleted`, `process_started`, `process_ended`, `killed_for_memory`, `guest_unresponsive`, `guest_responsive`, `network_changed`, `network_refused`, `secret_bound`,
    `secret_unbound`, `secret_created`, `secret_rotated`, `secret_revoked`, `port_published`, `port_unpublished`,
    `port_tokens_rotated`, `updated`, `team_created`, `team_changed`, `team_deleted`, `invitation_created`, `invitation_revoked`, `member_joined`,
    `member_role_changed`, `member_password_reset`, `member_removed`, `key_created`, `key_rotated`, `key_revoked`, `secret_default_changed`,
    `shared`, `unshared`, `webhook_created`, `webhook_disabled`, `webhook_deleted`, `key_role_lowered`, `terminal_opened`, `terminal_attached`,
    `secret_header_changed`,
    for admins alone `signed_in`, `sign_in_failed`, `password_changed`, `call_refused`,
    `run_created`, `run_cancelled`, `run_ended`, `repo_added`, `try_started`, `try_ended`, `template_created`, `template_build_started`, `template_build_ended`,
    `template_deleted`, and in a fleet `moved`, `recovered`, `stranded`, `set_aside`, `node_drained`, `node_undrained` or `node_lost`. More may come.

    """
    cause: str
    """
    `request`, `timeout`, `deadline`, `idle_timeout`, `auto_delete`, `max_lifetime`, `checkpoint`, `expiry`, `drain`, `host_disk_full`,
    `crash`, `server_start`, `preview`, `run_done`, `try_done`, `guest`, `node_lost` or `host`. More may come.

    """
    status: Literal["success", "error"]
    sandbox_id: str | None
    sandbox_name: str | None
    actor_id: str | None
    """
    The id of the API key or the user that asked.
    """
    actor_name: NotRequired[str | None]
    """
    The user's email, or the key's name.
    """
    metadata: dict[str, str]
    error: str | None
    created_at: Time
    template_id: NotRequired[str | None]
    secret_id: NotRequired[str | None]
    secret_name: NotRequired[str | None]
    duration_ms: NotRequired[int | None]


class WebhookSpec(TypedDict):
    name: str
    url: str
    """
    It begins with `https://` or `http://`. It is stored encrypted, and never shown again.
    """
    events: NotRequired[list[str]]
    """
    Types of event, or `all`. Without any: `sandbox.run_ended`, `sandbox.try_ended`, `template.build_ended`,
    `sandbox.crashed` and `sandbox.guest_unresponsive`.

    """
    format: NotRequired[Literal["standard", "slack"]]
    """
    Without it, `slack` for a URL of Slack's, and otherwise `standard`.
    """


class Delivery(TypedDict):
    id: str
    """
    The `webhook-id` of its requests.
    """
    webhook_id: str
    type: str
    event: Event
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    last_attempt_at: NotRequired[Time]
    next_attempt_at: NotRequired[Time]
    response_status: NotRequired[int]
    """
    The HTTP status of the last attempt, if it was answered.
    """
    error: NotRequired[str]
    """
    Why the last attempt failed, if it did.
    """


class WebhookEvent(TypedDict):
    id: NotRequired[int]
    """
    The event's id. A test has none.
    """
    team_id: str
    action: str
    cause: str
    sandbox_id: NotRequired[str]
    sandbox_name: NotRequired[str]
    actor_id: NotRequired[str]
    actor_name: NotRequired[str]
    metadata: dict[str, str]
    error: NotRequired[str]
    dashboard_url: NotRequired[str]
    """
    The dashboard's page about it.
    """


class Node(TypedDict):
    id: str
    name: str
    status: str
    """
    `ready`, `draining`, `down` or `lost`. More may come.
    """
    address: str
    """
    Where the other nodes reach it.
    """
    version: str
    kind: str
    """
    Its driver and CPU. Saved memory moves between nodes of one kind.
    """
    seen_at: Time
    running: int
    """
    Its sandboxes that run, or should.
    """
    paused: int
    unstored: int
    """
    Its paused sandboxes, snapshots and templates that the object store does not have yet.
    """
    encryption: str
    """
    `on`, `needs_upgrade`, or `waiting` for the nodes that do. More may come.
    """
    unencrypted: int
    """
    Its unencrypted uploads that the object store still has.
    """
    cpus: int
    memory_bytes: int
    memory_available_bytes: int
    disk_bytes: int
    disk_available_bytes: int
    object_store_error: NotRequired[str]
    """
    Why it cannot use the object store.
    """


AllowOutItem: TypeAlias = str


class Network(TypedDict):
    allow_out: NotRequired[list[AllowOutItem] | None]
    """
    IPv4 addresses and ranges, host names, `*.suffix`, `[METHODS ]https://host[:port][/path]`, `[METHODS ]github:owner/repo` and `tcp://host[:port]`.
    Web requests to an allowed name are checked and logged. `tcp://` leaves TLS unread, for clients that pin certificates or present their own.
    A new rule that can match nothing, such as `*` or `npm`, is refused.

    """
    deny_out: NotRequired[list[str] | None]
    """
    IPv4 addresses and ranges.
    """


class Port(TypedDict):
    port: int
    access: Access
    token_version: int
    """
    It rises with each rotation, change of access and new publishing.
    """
    wake: bool
    """
    An authorised request resumes the sandbox.
    """
    url: str


Verdict: TypeAlias = Literal["allowed", "blocked", "failed"]


class NetworkEvent(TypedDict):
    id: int
    ts: Time
    sandbox_id: str
    sandbox_name: NotRequired[str]
    """
    In a secret's audit.
    """
    kind: Literal["lookup", "connection", "request"]
    host: NotRequired[str]
    verdict: Verdict
    match_rule: NotRequired[str]
    """
    `domain`, `url`, `cidr`, `default`, `implicit-deny`, `internal-ip`, `name-mismatch` or `limit`.
    """
    rule: NotRequired[str]
    """
    The text of the rule that decided.
    """
    error_code: NotRequired[str]
    """
    `egress_blocked`, `host_mismatch`, `too_many_requests`, `cancelled`, `upstream_unreachable`, `response_unreadable`, `credential_host_mismatch`,
    `credential_revoked`, `credential_minting_refused`, `signature_unsupported`, `body_too_large`, `no_such_name`, `resolver_failed`,
    `certificate_rejected` or `not_http`.

    """
    hint: NotRequired[str]
    """
    Why an allowed host could not be used, and the `tcp://` rule that would cure it. Or that the gateway sent the request itself.
    """
    dropped: NotRequired[int]
    """
    How many rows after this one came too fast to be kept.
    """
    record_type: NotRequired[str]
    """
    Of a lookup.
    """
    dst_ip: NotRequired[str]
    dst_port: NotRequired[int]
    bytes_sent: NotRequired[int]
    bytes_recv: NotRequired[int]
    method: NotRequired[str]
    path: NotRequired[str]
    """
    Without the query, and cut at 512 bytes.
    """
    status: NotRequired[int]
    """
    What the guest got.
    """
    upstream_status: NotRequired[int]
    latency_ms: NotRequired[int]
    """
    Until the answer began.
    """
    secret_id: NotRequired[str]


Hosts: TypeAlias = list[str]
"""
Names with a dot and no port. `*.` spans one label; for AWS, any number.
"""


class PerHostItem(TypedDict):
    hosts: Hosts
    type: Literal["bearer", "basic", "api-key", "custom"]
    username: NotRequired[str]
    """
    For `basic`. The default is the guest's own, else `x`.
    """
    header: NotRequired[str]
    """
    For `api-key`.
    """
    prefix: NotRequired[str]
    """
    For `api-key`.
    """
    headers: NotRequired[dict[str, str]]
    """
    For `custom`. Each holds `{{ value }}`.
    """


class Aws(TypedDict):
    has_access_key_id: NotRequired[bool]
    allow_new_credentials: NotRequired[bool]


class Auth(TypedDict):
    type: NotRequired[Literal["bearer", "basic", "api-key", "custom"]]
    username: NotRequired[str]
    """
    For `basic`. The default is the guest's own, else `x`.
    """
    header: NotRequired[str]
    """
    For `api-key`.
    """
    prefix: NotRequired[str]
    """
    For `api-key`.
    """
    headers: NotRequired[dict[str, str]]
    """
    For `custom`. Each holds `{{ value }}`.
    """
    per_host: NotRequired[list[PerHostItem]]
    aws: NotRequired[Aws]
    """
    Requests are signed again. The `auth_type` is then `custom`.
    """


class Endpoint(TypedDict):
    type: NotRequired[Literal["gateway", "anthropic", "openai", "azure", "bedrock"]]
    """
    Azure's and Bedrock's are known by their URLs. The default is `gateway`, which has both Anthropic's API and OpenAI's.
    """
    url: NotRequired[str]
    """
    Over `http://`, a key goes only to addresses that the operator has opened.
    """
    region: NotRequired[str]
    """
    Bedrock's. With an `access_key_id` requests are signed; without one, the value is a Bedrock API key.
    """
    model: NotRequired[str]
    """
    For runs and agents that name none.
    """
    no_key: NotRequired[bool]
    """
    The server wants no key, and `value` is empty.
    """


class SecretValue(TypedDict):
    value: str
    """
    One line, empty only for an endpoint with `no_key`. Spaces around it are dropped.
    """
    access_key_id: NotRequired[str]
    """
    For AWS. Without one, requests are signed with their own.
    """
    session_token: NotRequired[str]
    """
    For AWS.
    """


class Credential(SecretValue):
    provider: NotRequired[str]
    """
    With `hosts`, those replace its own.
    """
    hosts: NotRequired[Hosts]
    auth: NotRequired[Auth]
    endpoint: NotRequired[Endpoint]
    allow_new_credentials: NotRequired[bool]
    """
    For AWS: permit the calls, such as STS's, that return real credentials.
    """


class Secret(TypedDict):
    id: str
    name: str
    auth_type: Literal["bearer", "basic", "api-key", "custom", "per_host"]
    auth_config: Auth
    default: NotRequired[bool]
    """
    Agents get this key for its provider, where the team has several.
    """
    provider_shortcut: NotRequired[str]
    endpoint: NotRequired[Endpoint]
    hosts: Hosts
    created_at: Time
    updated_at: Time
    last_used_at: NotRequired[Time]
    revoked_at: NotRequired[Time]


class Binding(TypedDict):
    env_key: str
    secret_name: str
    secret_id: str
    revoked: bool
    inline: NotRequired[bool]
    """
    It came in `credentials`, and is not in the vault's list.
    """


class Entry(TypedDict):
    name: str
    name_base64: NotRequired[str]
    """
    The exact name, where it is not UTF-8.
    """
    is_dir: bool
    size: int
    modified_unix: int
    mode: str
    symlink_target: NotRequired[str]


class FileEvent(TypedDict):
    type: Literal["create", "write", "remove", "rename", "chmod"]
    """
    A move is a `rename` of the old path and a `create` of the new one. `chmod` is any change of mode, owner, times or attributes.
    """
    path: str
    """
    Within the watched directory.
    """
    path_base64: NotRequired[str]
    """
    The exact path, where it is not UTF-8.
    """
    is_dir: bool


class Listing(TypedDict):
    entries: list[Entry]
    truncated: bool


class Change(TypedDict):
    path: str
    """
    Relative to the directory, or inside the sandbox's repository, to its root.
    """
    path_base64: NotRequired[str]
    """
    The exact path, where it is not UTF-8.
    """
    change: Literal["added", "changed", "removed"]
    size: int


class Listener(TypedDict):
    port: int
    address: str
    pid: NotRequired[int]
    program: NotRequired[str]


class Provider(TypedDict):
    name: str
    display: str
    auth_type: Literal["bearer", "basic", "api-key", "custom", "per_host"]
    auth_config: Auth
    hosts: Hosts
    token_shape: str
    variables: list[str]
    """
    The names that imply this provider.
    """


class SecretUser(TypedDict):
    sandbox_id: str
    sandbox_name: str
    env_key: str
    status: str


class Usage(TypedDict):
    cpu_seconds: float
    """
    All that its programs have used since it booted.
    """
    cpu_percent: float
    """
    Over a quarter of a second. 100 is one CPU.
    """
    memory_used_bytes: int
    disk_used_bytes: int


class AgentOptions(TypedDict):
    name: NotRequired[str]
    """
    `claude-code`, `codex`, `opencode`, or with `command`, `custom`.
    """
    command: NotRequired[list[str]]
    """
    The user's own agent. An argument `{prompt}` stands for the prompt, which otherwise comes last.
    """
    provider: NotRequired[str]
    """
    Whose models it uses, where it could use several.
    """
    model: NotRequired[str]
    """
    For runs that name none.
    """


class RepoOptions(TypedDict):
    url: str
    branch: NotRequired[str]
    """
    A branch or a tag. The default is the repository's own.
    """
    dir: NotRequired[str]
    """
    Where the clone goes, in place of `/workspace/NAME`. It must be empty or missing.
    """


class Used(TypedDict):
    sandboxes: int
    vcpu: int
    memory_mib: int
    snapshots: int
    disk_mib: NotRequired[int]
    """
    The host's disk that the team's sandboxes, snapshots and templates take. Shared blocks count once, and the system's base does not count. Absent until it has been measured.
    """
    disk_measured_at: NotRequired[Time]


class Team(TypedDict):
    id: str
    name: str
    quota: Quota
    used: Used
    created_at: Time
    api_key: NotRequired[str]


class Member(TypedDict):
    user_id: str
    email: str
    full_name: str
    status: Literal["active"]
    role: Role
    created_at: Time
    updated_at: Time


class Invitation(TypedDict):
    id: str
    role: Role
    email: NotRequired[str]
    created_at: Time
    expires_at: Time
    url: NotRequired[str]


class Sandbox(TypedDict):
    id: str
    name: str
    status: Literal["starting", "active", "pausing", "paused", "resuming", "failed"]
    vcpu_count: int
    memory_mib: int
    disk_mib: int
    metadata: Metadata
    network: NotRequired[Network]
    secrets: NotRequired[list[Binding]]
    """
    Lists leave it out.
    """
    preview_access: PreviewAccess
    created_at: Time
    timeout_seconds: NotRequired[AutoPause | None]
    auto_delete_seconds: NotRequired[AutoDelete | None]
    auto_delete_at: NotRequired[Time]
    deadline: NotRequired[Deadline]
    """
    The timeout that an E2B client gave a running sandbox. Setting `timeout_seconds`, even to null, removes it.
    """
    idle_timeout_seconds: NotRequired[IdleTimeout | None]
    max_lifetime_seconds: NotRequired[MaxLifetime | None]
    checkpoints: NotRequired[Checkpoints | None]
    key: NotRequired[str]
    parent_id: NotRequired[str]
    """
    The sandbox that it was forked from, directly or through a snapshot.
    """
    source_snapshot_id: NotRequired[str]
    template_id: NotRequired[str]
    template: str
    """
    The name of the template that it stems from.
    """
    image: NotRequired[str]
    user: str
    """
    Who commands run as.
    """
    working_dir: str
    """
    Where commands, terminals, processes and runs start: its repository, the template's directory, or `/workspace`.
    """
    repo: NotRequired[Repo]
    agent: NotRequired[Agent]
    reclaimable_bytes: NotRequired[int]
    """
    The host's disk that deleting it would free: the blocks that nothing else shares. Only a get or a list has it. It is absent until it has been measured, for a moment after a change, and in a fleet while only the object store has the files.
    """
    disk_boots: int
    """
    How often it has booted from its disk, without its memory.
    """
    progress: NotRequired[str]
    """
    What a `starting` sandbox is waiting for.
    """
    last_error: NotRequired[str]
    """
    Why it failed, last lost its memory, or was last paused unasked.
    """
    unresponsive_since: NotRequired[str]
    """
    Present while it runs but its guest does not answer. The status stays `active`. A restart cures it.
    """
    node: NotRequired[str]
    """
    In a fleet, the name of the node that has it. Absent while only the object store does.
    """
    stored: NotRequired[bool]
    """
    In a fleet, true once it is paused and the object store has all of it. Absent until then.
    """
    stored_at: NotRequired[str]
    """
    In a fleet, the moment that it would go back to if its node were lost.
    """
    access_token: NotRequired[str]
    """
    For the data plane. Lists leave it out, and a viewer gets none.
    """


class LogEntry(TypedDict):
    offset: int
    next_offset: int
    dropped_bytes: NotRequired[int]
    """
    How many bytes before this were asked for, and are no longer kept.
    """
    stream: NotRequired[Literal["stdout", "stderr"]]
    text: NotRequired[str]
    base64: NotRequired[str]
    """
    The exact bytes, where they are not UTF-8.
    """
    finished: NotRequired[bool]
    process: NotRequired[Process]
    error: NotRequired[Failure]


RepoSpec: TypeAlias = str | RepoOptions
"""
A repository to clone into `/workspace/NAME` before the sandbox becomes active, with the sandbox's secrets. A sandbox with network rules gets
those that let it read the repository. An address for SSH stands for the one for HTTPS, and `#NAME` after a URL names a branch.

"""


class TrySpec(TypedDict):
    prompts: list[Prompt]
    models: NotRequired[list[str]]
    """
    The default is the sandbox's own.
    """
    count: NotRequired[int]
    check: NotRequired[str]
    """
    A line of shell, which passes if it exits with 0. It runs as a durable process, where commands start.
    """
    check_timeout_seconds: NotRequired[int]
    name: NotRequired[str]
    """
    The forks are named `NAME-1`, `NAME-2` and so on, after the highest such number in use. The default is the sandbox's name.
    """
    budget: NotRequired[Budget]
    mcp_servers: NotRequired[dict[str, MCPServer]]
    args: NotRequired[list[str]]
    """
    More arguments for the agent's program.
    """
    new_conversation: NotRequired[bool]


class Result(TypedDict):
    sandbox_id: str
    name: str
    sandbox_status: str
    """
    The sandbox's `status`.
    """
    stage: Literal["running", "checking", "pausing", "done"]
    run_id: NotRequired[str]
    prompt: NotRequired[str]
    model: NotRequired[str]
    outcome: NotRequired[Literal["queued", "running", "succeeded", "failed", "cancelled", "interrupted"]]
    """
    The run's status. Absent if there has been no run.
    """
    undone: NotRequired[Undoing]
    error: NotRequired[Failure]
    message: NotRequired[str]
    """
    The agent's final message.
    """
    seconds: float
    """
    How long the attempt's run took, or else all the runs that began in the sandbox.
    """
    cost_usd: float | None
    """
    What those runs cost, if the agent says.
    """
    changes: Changes | None
    """
    What has changed in the working directory since the sandbox was created or forked. Null until it has been counted.
    """
    changes_error: NotRequired[str]
    """
    Why the changes could not be counted.
    """
    check: Check | None
    """
    Null until a check has ended.
    """
    pullable: bool
    """
    The sandbox has a repository, whose work `emberbox pull` fetches.
    """


class Proposal(TypedDict):
    rules: list[ProposedRule]
    """
    The proposed allow list.
    """
    left_out: list[ProposedRule]
    """
    Hosts that it looked up or was refused, and never reached by name.
    """
    truncated: bool
    """
    It has tried more than 1,000 hosts, and the later ones are missing.
    """


AgentSpec: TypeAlias = str | AgentOptions


class Run(TypedDict):
    id: str
    sandbox_id: str
    agent: str
    prompt: str
    model: NotRequired[str]
    budget: NotRequired[Budget]
    pause_when_done: bool
    inherited: bool
    """
    It began in the sandbox that this one was forked from, under the same id.
    """
    continues: NotRequired[str]
    """
    The run that this one takes up.
    """
    continued_by: NotRequired[str]
    """
    The run that took this one up.
    """
    undone: NotRequired[Undoing]
    status: Literal["queued", "running", "succeeded", "failed", "cancelled", "interrupted"]
    message: str
    """
    The agent's final message, up to 64 KiB.
    """
    exit_code: int | None
    error: NotRequired[Failure]
    usage: Spending
    created_at: Time
    started_at: NotRequired[Time]
    ended_at: NotRequired[Time]


class RunEvent(TypedDict):
    type: str
    """
    `text`, `thinking`, `tool_call`, `tool_result`, `usage`, `error`, `stderr`, `other`, `gap` or `end`. More may come.
    """
    offset: int
    next_offset: int
    at: Time
    text: NotRequired[str]
    """
    What was said or thought, a tool's result, one line on what a tool is called with, or the final message.
    """
    tool: NotRequired[str]
    call_id: NotRequired[str]
    """
    Pairs a result with its call.
    """
    input: NotRequired[Any]
    """
    A tool's arguments.
    """
    is_error: NotRequired[bool]
    usage: NotRequired[Spending]
    raw: NotRequired[str]
    """
    The line that the agent printed. Of several events from one line, the first has it.
    """
    run: NotRequired[Run]
    error: NotRequired[Failure]


BuildSpec = TypedDict(
    "BuildSpec",
    {
        "from": NotRequired[str],
        "from_template": NotRequired[str],
        "from_snapshot": NotRequired[str],
        "dockerfile": NotRequired[Dockerfile],
        "devcontainer": NotRequired[str],
        "context": NotRequired[str],
        "steps": NotRequired[list[Step]],
        "agent": NotRequired[AgentSpec],
        "start_cmd": NotRequired[str],
        "ready_cmd": NotRequired[str],
        "layout": NotRequired[Literal["standard", "superserve"]],
        "use_entrypoint": NotRequired[bool],
        "ports": NotRequired[list[int]],
        "network": NotRequired[Network],
        "secrets": NotRequired[dict[str, str]],
        "cache_of": NotRequired[str],
    },
)


class TemplateSpec(TypedDict):
    name: str
    """
    Letters, digits and `._/-`, folded to small letters. Unique in the team, and not under `emberbox/` or `superserve/`.
    """
    build_spec: BuildSpec
    no_cache: NotRequired[bool]
    """
    Run every step, even those whose result is in the cache.
    """
    vcpu: NotRequired[int]
    memory_mib: NotRequired[int]
    disk_mib: NotRequired[int]


class Template(TypedDict):
    id: str
    team_id: str
    name: str
    title: str
    """
    Its name, or for a cached one, what it was made from.
    """
    owner: Literal["team", "system", "cache"]
    """
    A `cache` one was built for a create that named an image or an agent.
    """
    status: Literal["pending", "building", "ready", "failed"]
    """
    Only the team's own must be `ready` before use.
    """
    vcpu: int
    memory_mib: int
    disk_mib: int
    size_bytes: NotRequired[int]
    build_id: NotRequired[str]
    """
    Its latest build.
    """
    error_message: NotRequired[str]
    """
    Its latest build's.
    """
    build_spec: NotRequired[BuildSpec]
    network: NotRequired[Network]
    image_digest: NotRequired[str]
    created_at: Time
    built_at: NotRequired[Time]
    stored: NotRequired[bool]
    """
    In a fleet, true once the object store has it. Absent until then.
    """


class Webhook(TypedDict):
    id: str
    name: str
    origin: str
    """
    The URL's scheme, host and port.
    """
    format: Literal["standard", "slack"]
    events: list[str]
    disabled: bool
    """
    The receiver has answered 410, and gets no events until it takes a test.
    """
    created_at: Time
    latest_delivery: NotRequired[Delivery]
    secret: NotRequired[str]
    """
    The signing secret, only in the answer that adds the webhook.
    """


class WebhookPayload(TypedDict):
    type: str
    """
    The event's category and action, such as `sandbox.run_ended`.
    """
    timestamp: Time
    data: WebhookEvent


class SandboxSpec(TypedDict):
    name: NotRequired[Name]
    key: NotRequired[str]
    """
    Get or create. If a sandbox of the team has exactly this key, it is returned instead. If a restricted key cannot see that one, it gets 409.
    """
    from_template: NotRequired[str]
    """
    A name or an id. It gives the default size. `superserve/` stands for `emberbox/`.
    """
    image: NotRequired[str]
    """
    An OCI image, in place of a template. If it needs more than `disk_mib`, the disk is made larger.
    """
    build_spec: NotRequired[BuildSpec]
    """
    What to build, in place of a template. It is built under the sandbox's rules, and cached like an image.
    """
    agent: NotRequired[AgentSpec]
    repo: NotRequired[RepoSpec]
    layout: NotRequired[Literal["standard", "superserve"]]
    """
    The default is the template's. In `superserve`, root has the name `user` and the home `/home/user`, and `exec` starts in the home unless the template has a directory.
    """
    keep_run: NotRequired[bool]
    """
    Let an agent's run that is in the source go on in the copy. Otherwise it is stopped there.
    """
    from_snapshot: NotRequired[str]
    """
    A snapshot's id or name. The sandbox has its size, and the variables, secrets and rules that the request does not replace.
    """
    vcpu: NotRequired[int]
    """
    The default is the template's: 1, or with an agent, 2.
    """
    memory_mib: NotRequired[int]
    """
    Likewise 1024, or 2048.
    """
    disk_mib: NotRequired[int]
    """
    Likewise 4096, or 8192.
    """
    metadata: NotRequired[Metadata]
    env_vars: NotRequired[dict[str, str]]
    """
    For every command. Names of 256 bytes, values of 8,192, and 65,536 in all.
    """
    timeout_seconds: NotRequired[AutoPause | None]
    auto_delete_seconds: NotRequired[AutoDelete | None]
    idle_timeout_seconds: NotRequired[IdleTimeout | None]
    max_lifetime_seconds: NotRequired[MaxLifetime | None]
    checkpoints: NotRequired[Checkpoints | None]
    network: NotRequired[Network]
    secrets: NotRequired[dict[str, str]]
    """
    For each variable, the name of a secret in the vault. The variable holds a stand-in.
    """
    credentials: NotRequired[dict[str, str | Credential]]
    """
    For each variable, a key of the sandbox's own, kept until it, its snapshots and its forks are all deleted. A well-known
    variable (see `/providers`) needs only the value. `AWS_ACCESS_KEY_ID` and `AWS_SESSION_TOKEN` join the AWS secret key.

    """
    preview_access: NotRequired[PreviewAccess]


class Try(TypedDict):
    id: str
    sandbox_id: str
    """
    The sandbox that it began from.
    """
    snapshot_id: str
    check: NotRequired[str]
    check_timeout_seconds: NotRequired[int]
    done: bool
    created_at: Time
    attempts: list[Result]
    """
    Those that have not been deleted, in the order of the prompts.
    """


class Dependents(TypedDict):
    keys: list["Key"]
    invitations: list[Invitation]


class Key(TypedDict):
    id: str
    name: str
    role: Role
    restricted: bool
    ceiling: NotRequired[Ceiling]
    mcp: NotRequired[bool]
    """
    It is the identity that a model has through MCP in place of its parent. It has no value, and ends only with its parent.
    """
    self: NotRequired[bool]
    """
    It is the key that made this call.
    """
    hint: str
    """
    Its last four characters.
    """
    parent_id: NotRequired[str]
    """
    The key that made it. It ends with that key.
    """
    user_id: NotRequired[str]
    """
    The member who made it, or made the key that did. It ends when they leave.
    """
    created_at: Time
    expires_at: NotRequired[Time]
    last_used_at: NotRequired[Time]
    key: NotRequired[str]
    dependents: NotRequired[Dependents]
    """
    All that was made with it, or with those keys in turn. Only `getKey` gives this, and leaves it empty for a key above the caller's role.
    """
