openapi: 3.0.3
info:
  title: Emberbox API
  version: "1"
  license: { name: Apache-2.0, url: "https://www.apache.org/licenses/LICENSE-2.0" }
  description: |
    MicroVM sandboxes that can be paused, snapshotted and forked. The API is Superserve's, with additions.

    The control plane (`/sandboxes`, `/snapshots`, `/secrets`) takes an API key. The data plane (`/exec`, `/files`, `/forward`)
    takes one sandbox's access token, and never wakes it. Unknown fields in a body are refused.

    Each operation's `x-role` is the least role that may call it: `viewer`, `member`, `admin` or `owner`.
    A restricted key sees only the sandboxes that it made or that are shared with it, with their snapshots and events. Any other is `not_found`.

    A sandbox or a snapshot may be named by its id, by its name, or by the first 8 or more characters of its id: in a path, and in `from_snapshot`
    and `snapshot_id`. A name that fits several gets 409 `conflict` from any operation, with their ids.

    In a fleet any operation may also answer 503 with `node_unavailable`, `database_unavailable` or `object_store_unavailable`, or 409 with `sandbox_interrupted`, or with `conflict` for what the object store has lost.

    A key may have 2,000 streams and waits open on a server, and a team 5,000; one more gets 429 `rate_limited`. A client that takes none of an answer
    for 2 minutes is cut off, or for an hour on the data plane. A follower then goes on from its last offset or id. A URL may have 1,000 parameters.

    Every answer has an `X-Request-Id`, which is also in the server's log. A request may bring its own, of up to 64 letters, digits, `.`, `_` and `-`.
servers:
  - url: /
security:
  - apiKey: []
tags:
  - { name: sandboxes, description: The life of a sandbox. }
  - { name: snapshots, description: Kept moments of a sandbox. }
  - { name: commands, description: Running programs in a sandbox. }
  - { name: processes, description: Programs that depend on no connection. }
  - { name: runs, description: Prompts to a sandbox's agent. }
  - { name: tries, description: "Several attempts from one moment of a sandbox, and comparing them." }
  - { name: templates, description: What sandboxes start from. }
  - { name: history, description: What has happened to a sandbox. }
  - { name: webhooks, description: Sending events to Slack or to your own program. }
  - { name: network, description: "What a sandbox may reach, and what it has." }
  - { name: secrets, description: Keys that sandboxes use without holding them. }
  - { name: previews, description: Reaching a sandbox's ports. }
  - { name: files, description: Reading and writing a sandbox's files. }
  - { name: teams, description: "Members, invitations, API keys and quotas." }
  - { name: server, description: The server itself. }

paths:
  /health:
    get:
      operationId: health
      tags: [server]
      summary: Say that the server is up
      security: []
      responses:
        "200":
          description: It is.
          content: &health
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [status, version, driver, domain]
                properties:
                  status: { type: string, enum: [ok] }
                  version: { type: string }
                  driver: { type: string, enum: [firecracker, qemu] }
                  domain: { type: string, description: "The value for `E2B_DOMAIN`: the domain of previews, with its port unless that is 443." }

  /ready:
    get:
      operationId: ready
      tags: [server]
      summary: Say that the server takes new sandboxes
      security: []
      responses:
        "200": { description: "Its database answers, and it is not drained.", content: *health }
        "500": { $ref: "#/components/responses/Error" }
        "503": { $ref: "#/components/responses/Error" }

  /openapi.yaml:
    get:
      operationId: openapi
      tags: [server]
      summary: Get this document
      security: []
      responses:
        "200":
          description: This document.
          content:
            application/yaml: {}

  /ca.crt:
    get:
      operationId: localCA
      tags: [server]
      summary: Get the certificate of the local authority that signs previews
      security: []
      responses:
        "200":
          description: It, in PEM.
          content:
            application/x-pem-file: {}
        "404": { $ref: "#/components/responses/Error" }

  /sandboxes:
    post:
      operationId: createSandbox
      x-role: member
      tags: [sandboxes]
      summary: Create a sandbox
      description: |
        The first sandbox of each size waits for a boot, the first of an image or an agent for a build, and one with a `repo` for its clone,
        for as long as the caller does. A caller who gives up leaves no sandbox behind, and the build goes on.
      parameters:
        - name: Prefer
          in: header
          description: With `respond-async`, a create that needs a boot, a build or a clone answers 202 at once.
          schema: { type: string }
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/SandboxSpec" }
      responses:
        "200":
          description: The sandbox that already had the `key`, resumed if it was paused. The other fields were not applied.
          content: &sandbox
            application/json:
              schema: { $ref: "#/components/schemas/Sandbox" }
        "201": { description: "A new sandbox, active.", content: *sandbox }
        "202": { description: "A sandbox that is `starting`. Get it until it is `active` or `failed`.", content: *sandbox }
        "400": &error { $ref: "#/components/responses/Error" }
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "413": *error
        "422": *error
        "429": *error
        "503": *error
    get:
      operationId: listSandboxes
      x-role: viewer
      tags: [sandboxes]
      summary: List sandboxes
      description: Each `metadata.<key>=<value>` in the query keeps only the sandboxes that have that pair.
      parameters:
        - name: status
          in: query
          description: Statuses, repeated or with commas between.
          schema: { type: string }
        - { name: q, in: query, description: "Part of the name, in any letter case.", schema: { type: string, maxLength: 1000 } }
        - { name: sort, in: query, schema: { type: string, enum: [created_at, name, status], default: created_at } }
        - { name: order, in: query, schema: { type: string, enum: [asc, desc], default: desc } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: A page of sandboxes, without access tokens.
          headers: &total
            X-Total-Count: { required: true, description: How many match in all., schema: { type: integer } }
          content: &sandboxes
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Sandbox" } }
        "400": *error
        "401": *error

  /sandboxes/{id}:
    parameters: &id
      - $ref: "#/components/parameters/id"
    get:
      operationId: getSandbox
      x-role: viewer
      tags: [sandboxes]
      summary: Get a sandbox, without waking it
      responses:
        "200": { description: The sandbox., content: *sandbox }
        "401": *error
        "404": *error
        "409": *error
    patch:
      operationId: updateSandbox
      x-role: member
      tags: [sandboxes]
      summary: Change a sandbox's name, metadata, timers, egress rules or default access
      description: |
        Null turns a timer off. `network` is replaced whole, needs an active sandbox, and cuts the connections that it refuses.
        Timers that would delete the sandbox, or several of its checkpoints, within 10 seconds are a `bad_request`.
        `auto_delete_seconds: 0` on a running sandbox deletes it when it pauses.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              minProperties: 1
              properties:
                name: { $ref: "#/components/schemas/Name" }
                metadata: { $ref: "#/components/schemas/Metadata" }
                timeout_seconds: &autoPause { $ref: "#/components/schemas/AutoPause" }
                auto_delete_seconds: &autoDelete { $ref: "#/components/schemas/AutoDelete" }
                idle_timeout_seconds: &idleTimeout { $ref: "#/components/schemas/IdleTimeout" }
                max_lifetime_seconds: &maxLifetime { $ref: "#/components/schemas/MaxLifetime" }
                checkpoints: &checkpoints { $ref: "#/components/schemas/Checkpoints" }
                network: &network { $ref: "#/components/schemas/Network" }
                preview_access: &previewAccess { $ref: "#/components/schemas/PreviewAccess" }
      responses:
        "204": { description: Changed. }
        "409": *error
        "400": *error
        "401": *error
        "403": *error
        "404": *error
    delete:
      operationId: deleteSandbox
      x-role: member
      tags: [sandboxes]
      summary: Delete a sandbox, in any status
      description: It waits for a change in progress. The sandbox's snapshots and forks stay.
      responses:
        "204": { description: Deleted. }
        "400": *error
        "401": *error
        "403": *error
        "404": *error

  /sandboxes/{id}/pause:
    parameters: *id
    post:
      operationId: pauseSandbox
      x-role: member
      tags: [sandboxes]
      summary: Save an active sandbox, and end its VM
      responses:
        "204": { description: "Paused, with its memory and disk synced." }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /sandboxes/{id}/resume:
    parameters: *id
    post:
      operationId: resumeSandbox
      x-role: member
      tags: [sandboxes]
      summary: Run a paused sandbox on from where it was
      description: It waits up to 15 s for a pause in progress, and then answers 409 `sandbox_pausing`.
      responses: &woken
        "200": { description: "The sandbox, active.", content: *sandbox }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "429": *error
        "503": *error

  /sandboxes/{id}/activate:
    parameters: *id
    post:
      operationId: activateSandbox
      x-role: member
      tags: [sandboxes]
      summary: Resume a sandbox, unless it is active already
      responses: *woken

  /sandboxes/{id}/fork:
    parameters: *id
    post:
      operationId: forkSandbox
      x-role: member
      tags: [sandboxes]
      summary: Copy an active or paused sandbox as it is now
      description: The copies have its size, environment, processes and the timers that pause, but not its metadata, key or logs.
      requestBody: &fork
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                count: { type: integer, minimum: 1, maximum: 100, default: 1 }
                name: { type: string, minLength: 1, maxLength: 64, description: "The name of a single copy. Several are named `NAME-1`, `NAME-2` and so on, after the highest such number in use." }
                keep_run: &keepRun { type: boolean, description: "Let an agent's run that is in the source go on in the copy. Otherwise it is stopped there." }
      responses: &forks
        "201": { description: "All the copies, active. After an error there are none.", content: *sandboxes }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "429": *error
        "503": *error

  /sandboxes/{id}/repo:
    parameters: *id
    put:
      operationId: adoptRepo
      x-role: member
      tags: [sandboxes]
      summary: Make a git checkout that is already in the sandbox its repository, resuming it if it is paused
      description: |
        Commands then start there, and changes are measured from this moment. The checkout needs a commit, and a sandbox that has a repository takes another only once that one's directory has gone.
        `emberbox create --repo DIR` uploads a checkout, and then calls this.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [path]
              properties:
                path: { type: string, description: "The directory that holds `.git`." }
      responses:
        "200": { description: The sandbox., content: *sandbox }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "422": *error
        "429": *error
        "503": *error

  /sandboxes/{id}/files:
    parameters: *id
    get:
      operationId: listSandboxFiles
      x-role: member
      tags: [files]
      summary: List a directory, resuming the sandbox if it is paused
      parameters:
        - { name: path, in: query, schema: { type: string, default: / } }
      responses:
        "200":
          description: One level of the directory.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Listing" }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "429": *error
        "503": *error

  /sandboxes/{id}/snapshot:
    parameters: *id
    post:
      operationId: takeSnapshot
      x-role: member
      tags: [snapshots]
      summary: Keep the present moment of an active or paused sandbox
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                kind: { type: string, enum: [mem+fs] }
                name: { $ref: "#/components/schemas/Name" }
                idempotency_key: { type: string, minLength: 1, maxLength: 255 }
                expires_in_seconds: &expiresIn { type: integer, nullable: true, minimum: 1, maximum: 316224000, description: From now. The default is never. }
      responses:
        "200":
          description: The snapshot that this sandbox took with the same `idempotency_key`.
          content: &snapshot
            application/json:
              schema: { $ref: "#/components/schemas/Snapshot" }
        "201": { description: "A new snapshot, ready and synced.", content: *snapshot }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "410": *error
        "429": *error
        "503": *error

  /sandboxes/{id}/snapshots:
    parameters: *id
    get:
      operationId: listSandboxSnapshots
      x-role: viewer
      tags: [snapshots]
      summary: List the snapshots of a sandbox, even a deleted one
      parameters: &page
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
      responses: &snapshots
        "200":
          description: A page of snapshots, newest first.
          headers: *total
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Snapshot" } }
        "400": *error
        "401": *error
        "404": *error

  /sandboxes/{id}/restart:
    parameters: *id
    post:
      operationId: restartSandbox
      x-role: member
      tags: [sandboxes]
      summary: Boot an active or paused sandbox from its disk
      description: Its files stay and its memory goes. The disk can grow, but not shrink.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                vcpu: { type: integer, minimum: 1, maximum: 32 }
                memory_mib: { type: integer, minimum: 256, maximum: 131072 }
                disk_mib: { type: integer, minimum: 1024, maximum: 131072 }
      responses: *woken

  /sandboxes/{id}/rollback:
    parameters: *id
    post:
      operationId: rollBackSandbox
      x-role: member
      tags: [snapshots]
      summary: Take an active or paused sandbox back to any snapshot of the team
      description: It gets the snapshot's memory, processes, disk and size. Its id, tokens, settings, logs and events stay.
        Runs whose work is lost get `undone`. A run in progress is interrupted, and queued prompts then start on the snapshot's files.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [snapshot_id]
              properties:
                snapshot_id: { type: string }
      responses: *woken

  /sandboxes/{id}/processes:
    parameters: *id
    post:
      operationId: startProcess
      x-role: member
      tags: [processes]
      summary: Start a durable process, resuming the sandbox if it is paused
      description: A sandbox runs 64 at most, and remembers 128.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [command]
              properties:
                name: { type: string, maxLength: 64, description: Unique among the live ones. It cannot hold `/`. }
                command: { $ref: "#/components/schemas/Exec/properties/command" }
                args: { $ref: "#/components/schemas/Exec/properties/args" }
                env: { $ref: "#/components/schemas/Exec/properties/env" }
                user: { $ref: "#/components/schemas/Exec/properties/user" }
                working_dir: { type: string, default: /workspace }
                timeout_s: { type: number, minimum: 0, maximum: 31622400, description: The default is none. }
                stdin: { type: boolean, default: true, description: Whether its stdin is kept open. Otherwise that is `/dev/null`. }
                restart: &restart
                  type: string
                  enum: [never, on_failure, always]
                  description: The wait between starts doubles from 0.5 s to a minute. A boot from disk counts as a failure.
                ready:
                  type: object
                  additionalProperties: false
                  description: Answer only once something in the sandbox listens on the port. After a timeout the process runs on.
                  required: [port]
                  properties:
                    port: { type: integer, minimum: 1, maximum: 65535 }
                    timeout_seconds: { type: integer, minimum: 1, maximum: 86400, default: 60 }
      responses:
        "201":
          description: Started.
          content: &process
            application/json:
              schema: { $ref: "#/components/schemas/Process" }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "429": *error
        "503": *error
    get:
      operationId: listProcesses
      x-role: viewer
      tags: [processes]
      summary: List processes and terminals, without waking the sandbox
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Process" } }
        "401": *error
        "404": *error

  /sandboxes/{id}/processes/{process}:
    parameters: &processId
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/process"
    get:
      operationId: getProcess
      x-role: viewer
      tags: [processes]
      summary: Get a process, without waking the sandbox
      responses: &oneProcess
        "200": { description: The process., content: *process }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "429": *error
        "503": *error
    delete:
      operationId: removeProcess
      x-role: member
      tags: [processes]
      summary: Stop a process, and delete it with its log
      responses: &done
        "204": { description: Done. }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "413": *error
        "429": *error
        "503": *error

  /sandboxes/{id}/processes/{process}/stop:
    parameters: *processId
    post:
      operationId: stopProcess
      x-role: member
      tags: [processes]
      summary: Kill a process and all that it started, for good, and keep its log
      responses: *oneProcess

  /sandboxes/{id}/processes/{process}/wait:
    parameters: *processId
    get:
      operationId: waitProcess
      x-role: viewer
      tags: [processes]
      summary: Wait until a process has ended, without waking the sandbox
      parameters:
        - { name: timeout_seconds, in: query, description: Then answer with the process as it is. The default is none., schema: { type: integer, minimum: 1 } }
      responses: *oneProcess

  /sandboxes/{id}/processes/{process}/stdin:
    parameters: *processId
    post:
      operationId: writeStdin
      x-role: member
      tags: [processes]
      summary: Write to a process's stdin, whole or not at all
      description: If the process leaves 1 MiB unread for 10 s, the answer is 409.
      parameters:
        - { name: close, in: query, description: End its stdin after this., schema: { type: boolean, default: false } }
      requestBody:
        description: Up to 1 MiB.
        content:
          application/octet-stream: {}
      responses: *done

  /sandboxes/{id}/processes/{process}/signal:
    parameters: *processId
    post:
      operationId: signalProcess
      x-role: member
      tags: [processes]
      summary: Signal a process's group
      description: "`SIGKILL` takes all that it started. If it ends, its restart policy applies."
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: { type: string, example: SIGTERM }
      responses: *done

  /sandboxes/{id}/processes/{process}/logs:
    parameters: *processId
    get:
      operationId: readLog
      x-role: viewer
      tags: [processes]
      summary: Read or follow a process's output, without waking the sandbox
      description: |
        Offsets count bytes across both streams, and never go back. About the newest 32 MiB is kept.

        To follow it, pass `follow=true` or accept `text/event-stream`; or open a WebSocket, offering
        `emberbox.logs.v1` and, instead of the key, `token.<access token>`. Each event or text frame is a
        `LogEntry`. The last has `finished` or `error`; after an error, reconnect from its `next_offset`.
      security:
        - apiKey: []
        - accessToken: []
      parameters:
        - { name: offset, in: query, description: A negative one counts back from the end., schema: { type: integer, format: int64, default: 0 } }
        - { name: follow, in: query, schema: { type: boolean, default: false } }
        - $ref: "#/components/parameters/lastEvent"
      responses:
        "101": { description: The WebSocket is open. }
        "200":
          description: About 1 MiB of the log, or all of it as it comes.
          content:
            text/event-stream:
              schema: { $ref: "#/components/schemas/LogEntry" }
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [entries, next_offset, has_more, finished, process]
                properties:
                  entries: { type: array, items: { $ref: "#/components/schemas/LogEntry" } }
                  next_offset: { type: integer, format: int64 }
                  has_more: { type: boolean, description: The page was full before the log's present end. }
                  finished: { type: boolean, description: "The process has ended, and nothing follows." }
                  process: { $ref: "#/components/schemas/Process" }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "429": *error

  /sandboxes/{id}/runs:
    parameters: *id
    post:
      operationId: startRun
      x-role: member
      tags: [runs]
      summary: Give the sandbox's agent a prompt
      description: |
        It answers at once, and the run needs no client. A paused sandbox is resumed. The run is `queued` behind
        earlier ones, 100 at most, or while the sandbox is `starting`. It continues the sandbox's conversation.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/RunSpec" }
      responses: &newRun
        "201":
          description: The new run.
          content: &run
            application/json:
              schema: { $ref: "#/components/schemas/Run" }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "413": *error
        "429": *error
        "503": *error
    get:
      operationId: listRuns
      x-role: viewer
      tags: [runs]
      summary: List a sandbox's runs, newest first, without waking it
      description: The newest 1,000 are kept. A fork lists only its own, unless `before_fork` is set.
      parameters:
        - name: before_fork
          in: query
          description: |
            List instead the runs that led to the moment from which the sandbox was forked: the newest 100, up to 256 KiB of prompts
            and messages. Each has the `sandbox_id` that it ran in, where its events are. They stay when that sandbox is deleted.
            A restricted key gets only the runs of sandboxes that are shared with it.
          schema: { type: boolean, default: false }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: A page of runs.
          headers: *total
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Run" } }
        "400": *error
        "401": *error
        "404": *error

  /sandboxes/{id}/runs/{run}:
    parameters: &runId
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/run"
    get:
      operationId: getRun
      x-role: viewer
      tags: [runs]
      summary: Get a run, without waking the sandbox
      responses: &oneRun
        "200": { description: The run., content: *run }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "429": *error
        "503": *error

  /sandboxes/{id}/runs/{run}/wait:
    parameters: *runId
    get:
      operationId: waitRun
      x-role: viewer
      tags: [runs]
      summary: Wait until a run has ended, without waking the sandbox
      parameters:
        - { name: timeout_seconds, in: query, description: Then answer with the run as it is. The default is none., schema: { type: integer, minimum: 1 } }
      responses: *oneRun

  /sandboxes/{id}/runs/{run}/cancel:
    parameters: *runId
    post:
      operationId: cancelRun
      x-role: member
      tags: [runs]
      summary: End a run and all that it started, unless it has ended
      description: To end one that is `running`, a paused sandbox is resumed.
      responses: *oneRun

  /sandboxes/{id}/runs/{run}/continue:
    parameters: *runId
    post:
      operationId: continueRun
      x-role: member
      tags: [runs]
      summary: Start a run that takes up one that was interrupted, cancelled or failed, with its options
      description: A run can be continued only once. After that it has `continued_by`, and this answers 409.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              description: Each part of `budget` that is given replaces the run's own, and 0 lifts that limit.
              properties:
                budget: { $ref: "#/components/schemas/Budget" }
      responses: *newRun

  /sandboxes/{id}/runs/{run}/events:
    parameters: *runId
    get:
      operationId: readRunEvents
      x-role: member
      tags: [runs]
      summary: Read or follow a run's events, without waking the sandbox
      description: |
        About the newest 512 MiB is kept. To follow them, pass `follow=true` or accept `text/event-stream`; or open a WebSocket,
        offering `emberbox.runs.v1` and, instead of the key, `token.<access token>`. Each event or text frame is a `RunEvent`.
        The last is of the type `end`, or has `error`; after an error, reconnect from its `next_offset`.
      security:
        - apiKey: []
        - accessToken: []
      parameters:
        - { name: offset, in: query, description: "An event's `next_offset`. A negative one counts bytes back from the end.", schema: { type: integer, format: int64, default: 0 } }
        - { name: follow, in: query, schema: { type: boolean, default: false } }
        - { name: raw, in: query, description: Whether events have `raw`., schema: { type: boolean, default: true } }
        - $ref: "#/components/parameters/lastEvent"
      responses:
        "101": { description: The WebSocket is open. }
        "200":
          description: A MiB or two of events, or all of them as they come.
          content:
            text/event-stream:
              schema: { $ref: "#/components/schemas/RunEvent" }
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [events, next_offset, has_more, finished, run]
                properties:
                  events: { type: array, items: { $ref: "#/components/schemas/RunEvent" } }
                  next_offset: { type: integer, format: int64 }
                  has_more: { type: boolean, description: The page was full before the transcript's present end. }
                  finished: { type: boolean, description: The last event is the end. }
                  run: { $ref: "#/components/schemas/Run" }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "429": *error

  /sandboxes/{id}/tries:
    parameters: *id
    post:
      operationId: startTry
      x-role: member
      tags: [tries]
      summary: Try several prompts or models from this moment of an active or paused sandbox
      description: |
        It takes a snapshot, makes a fork for each attempt, and answers once all have started. The rest needs no client. In each fork the server
        runs the prompt, counts the changes, runs the check, and pauses the fork. A cancelled run is neither counted nor checked. The sandbox itself stays as it was.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/TrySpec" }
      responses:
        "201":
          description: The new try. After an error there is no fork and no snapshot.
          content: &try
            application/json:
              schema: { $ref: "#/components/schemas/Try" }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "413": *error
        "429": *error
        "503": *error
    get:
      operationId: listTries
      x-role: viewer
      tags: [tries]
      summary: List the tries that began from a sandbox or made it, newest first, without waking anything
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: A page of tries.
          headers: *total
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Try" } }
        "400": *error
        "401": *error
        "404": *error

  /tries/{id}:
    parameters: *id
    get:
      operationId: getTry
      x-role: viewer
      tags: [tries]
      summary: Get a try, without waking anything
      description: A try lasts until all its attempts are deleted.
      responses: &oneTry
        "200": { description: The try., content: *try }
        "400": *error
        "401": *error
        "404": *error
        "429": *error

  /tries/{id}/wait:
    parameters: *id
    get:
      operationId: waitTry
      x-role: viewer
      tags: [tries]
      summary: Wait until every attempt is done, without waking anything
      description: An attempt that somebody pauses midway is not done until it has been resumed.
      parameters:
        - { name: timeout_seconds, in: query, description: Then answer with the try as it is. The default is none., schema: { type: integer, minimum: 1 } }
      responses: *oneTry

  /sandboxes/{id}/result:
    parameters: *id
    post:
      operationId: measureSandbox
      x-role: member
      tags: [tries]
      summary: Get any sandbox's row of a comparison, and perhaps run a check in it
      description: |
        It counts the changes since the sandbox was created or forked, which boots a small VM. A paused sandbox is resumed for that, and paused again.
        Without a check, an attempt that has not run since its try gives its stored row. A sandbox whose agent is at work is not measured, and refuses a check.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                check: &check { type: string, description: "A line of shell, which passes if it exits with 0. It runs as a durable process, where commands start." }
                check_timeout_seconds: &checkTimeout { type: integer, minimum: 1, default: 600 }
      responses:
        "200":
          description: The row.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Result" }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "429": *error
        "503": *error

  /sandboxes/{id}/keep:
    parameters: *id
    post:
      operationId: keepAttempt
      x-role: member
      tags: [tries]
      summary: Delete the other attempts of the try that made this sandbox
      description: The sandbox that the try began from stays, and so does its snapshot.
      responses:
        "200":
          description: The sandboxes that were deleted, as they were before.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [deleted]
                properties:
                  deleted: { type: array, items: { $ref: "#/components/schemas/Sandbox" } }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "503": *error

  /templates:
    post:
      operationId: createTemplate
      x-role: member
      tags: [templates]
      summary: Create a template, and start its first build
      description: |
        A restricted key needs `images` in its ceiling. A team has 200 templates, and 8 builds at once, at most.

        If a template has this name, spec and size, it is returned, and is built again only if its latest build failed or `no_cache` is set.
        If it has the name but another spec or size, the answer is 409.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/TemplateSpec" }
      responses:
        "200":
          description: The template that already had this spec.
          content: &template
            application/json:
              schema: { $ref: "#/components/schemas/Template" }
        "202": { description: "The template, which is being built, with its `build_id`.", content: *template }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "413": *error
        "429": *error
        "503": *error
    get:
      operationId: listTemplates
      x-role: viewer
      tags: [templates]
      summary: List the team's templates and the system's
      parameters:
        - { name: name_prefix, in: query, schema: { type: string, maxLength: 1000 } }
        - { name: q, in: query, description: Part of the name., schema: { type: string, maxLength: 1000 } }
        - { name: owner, in: query, description: "`all` leaves out the cache.", schema: { type: string, enum: [all, team, system, cache], default: all } }
        - { name: sort, in: query, schema: { type: string, enum: [created_at, name, status, size, built_at], default: created_at } }
        - { name: order, in: query, schema: { type: string, enum: [asc, desc], default: desc } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: A page of templates.
          headers: *total
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Template" } }
        "400": *error
        "401": *error

  /templates/{template}:
    parameters: &templateRef
      - $ref: "#/components/parameters/template"
    get:
      operationId: getTemplate
      x-role: viewer
      tags: [templates]
      summary: Get a template
      responses:
        "200": { description: The template., content: *template }
        "401": *error
        "404": *error
    delete:
      operationId: deleteTemplate
      x-role: member
      tags: [templates]
      summary: Delete a template and its builds
      description: It is refused while a sandbox stems from it or a build runs, and for the system's. Snapshots are not harmed.
      responses: &gone
        "204": { description: Done. }
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /templates/{template}/builds:
    parameters: *templateRef
    post:
      operationId: startBuild
      x-role: member
      tags: [templates]
      summary: Build a template again, perhaps with a new spec or size
      description: A ready template stays usable meanwhile, and if the build fails. A request that gives nothing runs every step again.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                build_spec: { $ref: "#/components/schemas/BuildSpec" }
                no_cache: &noCache { type: boolean, description: "Run every step, even those whose result is in the cache." }
                vcpu: &vcpu { type: integer, minimum: 1, maximum: 32 }
                memory_mib: &memory { type: integer, minimum: 256, maximum: 131072 }
                disk_mib: &disk { type: integer, minimum: 1024, maximum: 131072 }
      responses:
        "200":
          description: The build that was already running.
          content: &build
            application/json:
              schema: { $ref: "#/components/schemas/Build" }
        "201": { description: A new build., content: *build }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "413": *error
        "429": *error
        "503": *error
    get:
      operationId: listBuilds
      x-role: viewer
      tags: [templates]
      summary: List a template's builds, newest first
      description: The newest 100 are kept. The default `limit` is 20.
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: A page of builds.
          headers: *total
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Build" } }
        "400": *error
        "401": *error
        "404": *error

  /templates/{template}/builds/{build}:
    parameters: &buildId
      - $ref: "#/components/parameters/template"
      - { name: build, in: path, required: true, description: "A build's id, or `latest`.", schema: { type: string } }
    get:
      operationId: getBuild
      x-role: viewer
      tags: [templates]
      summary: Get a build
      responses:
        "200": { description: The build., content: *build }
        "401": *error
        "404": *error
    delete:
      operationId: cancelBuild
      x-role: member
      tags: [templates]
      summary: Cancel a build, unless it has ended
      responses: *gone

  /templates/{template}/builds/{build}/logs:
    parameters: *buildId
    get:
      operationId: readBuildLog
      x-role: viewer
      tags: [templates]
      summary: Replay a build's log, and follow it to its end
      description: About the newest 32 MiB is kept. A stream that ends without `finished` has broken off.
      parameters:
        - { name: offset, in: query, description: "An event's `id`, to go on after it.", schema: { type: integer, format: int64, default: 0 } }
        - $ref: "#/components/parameters/lastEvent"
      responses:
        "200":
          description: The log.
          content:
            text/event-stream:
              schema: { $ref: "#/components/schemas/BuildOutput" }
        "400": *error
        "401": *error
        "404": *error
        "429": *error

  /sandboxes/{id}/export:
    parameters: *id
    get:
      operationId: exportSandbox
      x-role: member
      tags: [sandboxes]
      summary: Get an active or paused sandbox as a file
      description: |
        The file has its memory, disk, live processes and settings, and no secret's value. The sandbox stays as it was.
        A team's exports take turns. A failure midway breaks the connection.
      responses:
        "200": &exported
          description: The file.
          content:
            application/octet-stream: {}
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "503": *error

  /snapshots/{id}/export:
    parameters: *id
    get:
      operationId: exportSnapshot
      x-role: member
      tags: [snapshots]
      summary: Get a snapshot as a file
      responses:
        "200": *exported
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /sandboxes/import:
    post:
      operationId: importSandbox
      x-role: member
      tags: [sandboxes]
      summary: Make a paused sandbox from an exported sandbox or snapshot
      description: It has a new id, the file's network rules, and only the secrets that are named here. A restricted key may not import.
      parameters: &import
        - { name: name, in: query, description: The default is the one in the file., schema: { $ref: "#/components/schemas/Name" } }
        - name: secret
          in: query
          description: "`VARIABLE=SECRET`, or one name for both; repeated for more. Processes that hold a stand-in of the same provider in that variable get this secret of the vault."
          schema: { type: array, items: { type: string } }
      requestBody: &importedFile
        required: true
        content:
          application/octet-stream: {}
      responses:
        "201": { description: "The sandbox, paused.", content: *sandbox }
        "400": *error
        "401": *error
        "403": *error
        "409": *error
        "413": *error
        "429": *error
        "503": *error

  /snapshots/import:
    post:
      operationId: importSnapshot
      x-role: member
      tags: [snapshots]
      summary: Make a snapshot from an exported sandbox or snapshot
      description: Its `sandbox_id` is that of a deleted sandbox.
      parameters: *import
      requestBody: *importedFile
      responses:
        "201":
          description: The snapshot.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Snapshot" }
        "400": *error
        "401": *error
        "403": *error
        "409": *error
        "413": *error
        "429": *error
        "503": *error

  /layers/{digest}:
    parameters:
      - { name: digest, in: path, required: true, description: "`sha256:` and the content's hash.", schema: { type: string } }
    get:
      operationId: hasLayer
      x-role: member
      tags: [templates]
      summary: Ask whether the team has a build's context, or a part of an image
      responses:
        "204": { description: It has. }
        "401": *error
        "403": *error
        "404": *error
    put:
      operationId: putLayer
      x-role: member
      tags: [templates]
      summary: Upload a build's context, or a part of an image that is in no registry
      description: |
        Upload each layer, uncompressed, and then the image's configuration, whose digest is the image's id. That id is
        then an image, for `from` and `image`. Parts that no template names are removed a week after their last use.
      requestBody:
        description: Up to 32 GiB.
        content:
          application/octet-stream: {}
      responses:
        "204": { description: It is stored. }
        "400": *error
        "401": *error
        "403": *error
        "413": *error
        "422": *error
        "503": *error

  /sandboxes/{id}/changes:
    parameters: *id
    get:
      operationId: listChanges
      x-role: member
      tags: [history]
      summary: Find what has changed in a directory, resuming the sandbox if it is paused
      description: |
        Regular files and links are compared, untracked ones too; `.git`, other file systems and what git ignores are not.
        Except with `from_start`, each call boots the older disk in a small VM. A directory may hold 500,000 files, and a file in a patch 32 MiB.
      parameters:
        - { name: snapshot_id, in: query, description: Any snapshot of the team. The default is the moment when the sandbox was created or forked., schema: { type: string } }
        - { name: from_start, in: query, description: "Compare with the commit that was brought into the sandbox's repository, also in a fork.", schema: { type: boolean } }
        - { name: path, in: query, description: "The default is the sandbox's `working_dir`.", schema: { type: string } }
        - { name: ignored, in: query, description: Also compare the files that git ignores., schema: { type: boolean } }
        - { name: exclude, in: query, description: "Patterns for names or relative paths, such as `node_modules` or `*.log`.", schema: { type: array, items: { type: string } } }
        - { name: format, in: query, schema: { type: string, enum: [json, patch], default: json } }
      responses:
        "200":
          description: The changes by path, or a patch that `git apply` takes where the paths start.
          content:
            text/x-diff: {}
            application/json:
              schema:
                type: array
                items:
                  type: object
                  additionalProperties: false
                  required: [path, change, size]
                  properties:
                    path: { type: string, description: "Relative to the directory, or inside the sandbox's repository, to its root." }
                    path_base64: { type: string, format: byte, description: "The exact path, where it is not UTF-8." }
                    change: { type: string, enum: [added, changed, removed] }
                    size: { type: integer, format: int64 }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "413": *error
        "422": *error
        "429": *error
        "503": *error

  /sandboxes/{id}/events:
    parameters: *id
    get:
      operationId: listSandboxEvents
      x-role: viewer
      tags: [history]
      summary: List the history of a sandbox, even a deleted one
      description: Events that somebody asked for are kept for good, and of the others each sandbox's newest 2,000. The default `limit` is 200.
      parameters: &eventFilter
        - { name: category, in: query, schema: { type: string, enum: [sandbox, template, secret, network, team, access] } }
        - { name: actor_id, in: query, description: A key's or a user's id., schema: { type: string } }
        - { name: status, in: query, schema: { type: string, enum: [success, error] } }
        - { name: q, in: query, description: "Part of the action, or of a name in the event.", schema: { type: string, maxLength: 1000 } }
        - { name: start, in: query, schema: { type: string, format: date-time } }
        - { name: end, in: query, schema: { type: string, format: date-time } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
      responses: &events
        "200":
          description: A page of events, newest first.
          headers: *total
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Event" } }
        "400": *error
        "401": *error
        "404": *error

  /activity:
    get:
      operationId: listActivity
      x-role: viewer
      tags: [history]
      summary: List the team's events
      parameters: *eventFilter
      responses: *events

  /events:
    get:
      operationId: followEvents
      x-role: viewer
      tags: [history]
      summary: Follow the team's events
      parameters:
        - { name: after, in: query, description: An event's `id`. The default is to get only new ones., schema: { type: integer, format: int64 } }
        - $ref: "#/components/parameters/lastEvent"
      responses:
        "200":
          description: Server-sent events, each once and in order.
          content:
            text/event-stream:
              schema: { $ref: "#/components/schemas/Event" }
        "400": *error
        "401": *error
        "429": *error

  /sandboxes/{id}/usage:
    parameters: *id
    get:
      operationId: getUsage
      x-role: viewer
      tags: [history]
      summary: Measure what a sandbox takes, without waking it
      responses:
        "200":
          description: As the guest reports it. For a paused sandbox there is only the disk, as the host sees it.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [cpu_seconds, cpu_percent, memory_used_bytes, disk_used_bytes]
                properties:
                  cpu_seconds: { type: number, description: All that its programs have used since it booted. }
                  cpu_percent: { type: number, description: Over a quarter of a second. 100 is one CPU. }
                  memory_used_bytes: { type: integer, format: int64 }
                  disk_used_bytes: { type: integer, format: int64 }
        "401": *error
        "404": *error
        "409": *error

  /sandboxes/{id}/console:
    parameters: *id
    get:
      operationId: getConsole
      x-role: viewer
      tags: [history]
      summary: Read the kernel's console, without waking the sandbox
      responses:
        "200":
          description: The last 64 KiB, across reboots.
          content:
            text/plain: {}
        "401": *error
        "404": *error

  /mcp:
    post:
      operationId: mcp
      x-role: viewer
      tags: [server]
      summary: Send a message of the Model Context Protocol
      description: |
        Streamable HTTP, with no session. The key may also come as `Authorization: Bearer KEY`. Each tool needs
        the role of the routes that do the same, and its failure is a result with `isError`.

        Tools run as a restricted identity that stems from the key. Its ceiling is the public network, any image and the
        team's default model secrets, and the query widens it. A key that is restricted already acts as itself, and takes no query.
      parameters:
        - { name: sandbox, in: query, description: "Sandboxes that the model may use, by name or id. 50 at most.", schema: &texts { type: array, items: { type: string } } }
        - { name: template, in: query, description: "The team's templates that it may start from, or `*` for all.", schema: *texts }
        - { name: secret, in: query, description: Secrets that it may bind., schema: *texts }
        - { name: unrestricted, in: query, description: Gives it all the rights of the key., schema: { type: boolean } }
      requestBody:
        required: true
        content: &jsonrpc
          application/json:
            schema: { type: object, description: A JSON-RPC 2.0 message. }
      responses:
        "200": { description: The answer to a request., content: *jsonrpc }
        "202": { description: A notification was taken. }
        "401": *error
        "403": *error
        default: { description: "The protocol's own refusal, as text or as JSON-RPC." }

  /drain:
    post:
      operationId: drain
      x-role: admin
      tags: [server]
      summary: Pause every team's sandboxes for a reboot, and start no more
      description: The server's next start resumes them. Only the host's first team may.
      responses:
        "200":
          description: No VM runs.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [paused]
                properties:
                  paused: { type: integer }
        "400": *error
        "401": *error
        "403": *error
        "409": *error
    delete:
      operationId: undrain
      x-role: admin
      tags: [server]
      summary: End a drain, and resume its sandboxes
      responses:
        "204": { description: Done. }
        "401": *error
        "403": *error

  /nodes:
    get:
      operationId: listNodes
      x-role: admin
      tags: [server]
      summary: List the machines of a fleet
      description: One machine has none. Only the first team may, here and below.
      responses:
        "200":
          description: The nodes, by name.
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Node" } }
        "401": *error
        "403": *error

  /nodes/{node}/drain:
    parameters: &node
      - { name: node, in: path, required: true, description: "A node's name or id.", schema: { type: string } }
    post:
      operationId: drainNode
      x-role: admin
      tags: [server]
      summary: Move a node's running sandboxes to the others, with their memory, and store all else that it has
      description: The drain goes on if its caller leaves. The node takes nothing new until the drain is cancelled.
      responses:
        "200":
          description: The node is empty, and can be switched off.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [moved]
                properties:
                  moved: { type: integer }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
        "503": *error
    delete:
      operationId: undrainNode
      x-role: admin
      tags: [server]
      summary: Let a node take sandboxes again
      responses:
        "204": { description: Done. }
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /nodes/{node}/lost:
    parameters: *node
    post:
      operationId: declareNodeLost
      x-role: admin
      tags: [server]
      summary: Give up a node that is down, and bring its sandboxes back elsewhere
      responses:
        "200":
          description: It is lost. The sandboxes that were running are about to be resumed.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [whole, rewound, stranded]
                properties:
                  whole: { type: integer, description: Were paused and stored. }
                  rewound: { type: integer, description: "Went back to their last stored checkpoint, with a `recovered` event." }
                  stranded: { type: integer, description: "Had none, and wait for the node to return." }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /snapshots:
    get:
      operationId: listSnapshots
      x-role: viewer
      tags: [snapshots]
      summary: List the team's snapshots
      parameters: *page
      responses: *snapshots

  /snapshots/{id}:
    parameters: *id
    get:
      operationId: getSnapshot
      x-role: viewer
      tags: [snapshots]
      summary: Get a snapshot
      responses:
        "200": { description: The snapshot., content: *snapshot }
        "401": *error
        "404": *error
        "409": *error
    patch:
      operationId: updateSnapshot
      x-role: member
      tags: [snapshots]
      summary: Rename a snapshot, or change its expiry
      description: Either also turns a checkpoint into an ordinary snapshot, which newer ones do not displace. An expiry under 10 seconds is refused.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              minProperties: 1
              properties:
                name: { type: string, nullable: true, maxLength: 64, description: Null or an empty string takes the name away. }
                expires_in_seconds: *expiresIn
      responses:
        "200": { description: The snapshot., content: *snapshot }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
    delete:
      operationId: deleteSnapshot
      x-role: member
      tags: [snapshots]
      summary: Delete a snapshot; its forks stay
      responses:
        "204": { description: Deleted. }
        "400": *error
        "401": *error
        "403": *error
        "404": *error

  /snapshots/{id}/fork:
    parameters: *id
    post:
      operationId: forkSnapshot
      x-role: member
      tags: [snapshots]
      summary: Make sandboxes from a snapshot
      requestBody: *fork
      responses: *forks

  /exec:
    parameters: &named
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: exec
      x-role: member
      tags: [commands]
      summary: Run a command, and return its output
      description: |
        Stdin is `/dev/null`, and a dropped connection kills the command. If the sandbox is paused
        meanwhile, the call waits 5 s for a resume, and then answers 409 `sandbox_interrupted`.
      security: &token
        - accessToken: []
      requestBody: &exec
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Exec" }
      responses:
        "200":
          description: The command ended, with whatever exit code.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/ExecResult" }
        "400": *error
        "401": &badToken { $ref: "#/components/responses/BadToken" }
        "404": *error
        "409": *error
        "413": *error
        "500": *error
        "503": *error

  /exec/stream:
    parameters: *named
    post:
      operationId: execStream
      x-role: member
      tags: [commands]
      summary: Run a command, and stream its output
      description: As `/exec`, with no limit on the output. Errors after the start come as the last event.
      security: *token
      requestBody: *exec
      responses:
        "200":
          description: Server-sent events, each `data:` line one JSON object.
          content:
            text/event-stream:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/ExecOutput"
                  - $ref: "#/components/schemas/ExecEnd"
        "400": *error
        "401": *badToken
        "404": *error
        "413": *error
        "429": *error
        "503": *error

  /exec/connect:
    parameters: *named
    get:
      operationId: execConnect
      x-role: member
      tags: [commands]
      summary: Run a command over a WebSocket, with stdin, signals and exact bytes
      description: |
        Offer the subprotocols `superserve.exec.v1` and `token.<access token>`. A frame holds 4 MiB at most.

        | Frame | From | Holds |
        |---|---|---|
        | text, first, within 10 s | client | `Exec`; there is no default timeout |
        | binary | client | `0x00`, then stdin |
        | text | client | `{"type":"stdin_close"}`, or `{"type":"signal","name":"SIGINT"}` (or `SIGTERM`, `SIGHUP`, `SIGQUIT`) |
        | binary | server | `0x01`, then stdout; or `0x02`, then stderr |
        | text, last | server | `ExecEnd`; then close 1000, or 1011 after an error |

        The connection lasts through a pause of any length, and goes on without a gap.
      security: *token
      responses:
        "101": { description: The WebSocket is open. }
        "400": *error
        "401": *badToken
        "404": *error
        "429": *error
        "503": *error

  /terminal:
    parameters: *named
    get:
      operationId: terminal
      x-role: member
      tags: [commands]
      summary: Open a terminal over a WebSocket
      description: |
        Offer the subprotocols `superserve.terminal.v1` and `token.<access token>`. A frame holds 64 KiB at most.
        Binary frames are keystrokes and screen output. Text frames are `{"type":"resize","cols":…,"rows":…}`
        and `{"type":"signal","name":…}`. When the shell ends, the close is 1000 with the reason `exit <code>`.

        The connection lasts through a pause. A terminal is a durable process, and is listed as one.
      security: *token
      parameters:
        - name: name
          in: query
          description: Join the terminal with this name, and get its last 256 KiB; or start it. Without a name, the shell ends with the connection.
          schema: { type: string }
        - { name: user, in: query, schema: { type: string } }
        - name: argv
          in: query
          description: The program that a new terminal runs in place of the shell, and then each of its arguments.
          schema: { type: array, items: { type: string } }
        - { name: env, in: query, description: A new terminal's variables as `NAME=value`., schema: { type: array, items: { type: string } } }
        - { name: mark_replay, in: query, description: 'Send the text frame `{"type":"replayed"}` where the scrollback ends.', schema: { type: boolean } }
        - { name: cols, in: query, schema: { type: integer, default: 80 } }
        - { name: rows, in: query, schema: { type: integer, default: 24 } }
      responses:
        "101": { description: The WebSocket is open. }
        "400": *error
        "401": *badToken
        "404": *error
        "409": *error
        "429": *error
        "503": *error

  /files:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    get:
      operationId: readFile
      x-role: member
      tags: [files]
      summary: Read a file, or list or archive a directory
      security: *token
      parameters:
        - &filePath
          name: path
          in: query
          required: true
          description: An absolute path, without `..`. Any bytes may be percent-encoded.
          schema: { type: string }
        - name: format
          in: query
          description: |
            `json` lists a directory, and `stat` describes anything. `zip` archives a directory of up to
            100,000 entries and 2 GiB, with its links and without its special files, and is ignored for a file.
            `tar` archives what is in a directory, in GNU's format, with names that start inside it.
          schema: { type: string, enum: [raw, json, stat, zip, tar], default: raw }
        - name: exclude
          in: query
          description: For `tar`, patterns for names, or for paths from the top, to leave out. The wildcards are `*`, `?` and `**`.
          schema: { type: array, items: { type: string } }
        - { name: Range, in: header, description: One range of a file's bytes., schema: { type: string } }
      responses:
        "200":
          description: The file, the archive, the listing or the entry.
          content:
            application/octet-stream: {}
            application/zip: {}
            application/x-tar: {}
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/Listing"
                  - $ref: "#/components/schemas/Entry"
        "206":
          description: The range.
          content:
            application/octet-stream: {}
        "400": *error
        "401": *badToken
        "404": *error
        "409": *error
        "413": *error
        "416": { description: The range lies outside the file. }
        "500": *error
        "503": *error
    post:
      operationId: writeFile
      x-role: member
      tags: [files]
      summary: Write a file, whole or not at all, or unpack a tar archive
      description: |
        It makes the parents, writes through a link, and answers once the file is on disk. A replaced file keeps its owner.
        What is new belongs to the owner of its directory, or to the image's `USER` if that directory is root's or everyone may write to it.
      security: *token
      parameters:
        - { name: path, in: query, description: "An absolute path, without `..`. Give this or `directory`.", schema: { type: string } }
        - name: directory
          in: query
          description: |
            Unpack the body, an uncompressed tar archive of files, directories and links, into this directory. It goes with neither
            `path` nor `mode`. The archive's owners are ignored. After a failure, the files that had arrived whole remain.
          schema: { type: string }
        - { name: owner, in: query, description: "Who gets what is written: a name, uid, `name:group` or `uid:gid`.", schema: { type: string } }
        - name: mode
          in: query
          description: Octal. The default is the old file's, else `0644`.
          schema: { type: string }
      requestBody:
        description: A file of up to 4 GiB, or an archive of up to 1 TiB.
        content:
          application/octet-stream: {}
          application/x-tar: {}
      responses:
        "200":
          description: Written.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [path, size]
                properties:
                  path: { type: string }
                  size: { type: integer, format: int64 }
        "400": *error
        "401": *badToken
        "404": *error
        "409": *error
        "413": *error
        "500": *error
        "503": *error
        "507": *error
    delete:
      operationId: removeFile
      x-role: member
      tags: [files]
      summary: Remove a file, a link or a directory
      security: *token
      parameters:
        - *filePath
        - { name: recursive, in: query, description: Remove a directory that is not empty., schema: { type: boolean, default: false } }
      responses:
        "204": { description: Removed. }
        "400": *error
        "401": *badToken
        "404": *error
        "409": *error
        "500": *error
        "503": *error

  /files/directory:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: makeDirectory
      x-role: member
      tags: [files]
      summary: Make a directory, with its parents
      description: What is made gets the mode `0755`, and the owner that a new file would.
      security: *token
      parameters:
        - *filePath
        - { name: owner, in: query, description: "Who gets what is made: a name, uid, `name:group` or `uid:gid`.", schema: { type: string } }
      responses:
        "201": { description: Made. }
        "204": { description: The directory was there already. }
        "400": *error
        "401": *badToken
        "404": *error
        "409": *error
        "500": *error
        "503": *error
        "507": *error

  /files/move:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: moveFile
      x-role: member
      tags: [files]
      summary: Move or rename a file, a link or a directory
      description: It happens whole or not at all, within one file system. Missing parents of the new path are made.
      security: *token
      parameters:
        - *filePath
        - { name: to, in: query, required: true, description: "The whole new path, with the name at its end.", schema: { type: string } }
        - name: overwrite
          in: query
          description: Replace a file, or an empty directory, that is at the new path. Otherwise that is a `conflict`.
          schema: { type: boolean, default: false }
      responses:
        "204": { description: Moved. }
        "400": *error
        "401": *badToken
        "404": *error
        "409": *error
        "500": *error
        "503": *error
        "507": *error

  /files/watch:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    get:
      operationId: watchFiles
      x-role: member
      tags: [files]
      summary: Follow the changes under a directory
      description: |
        Every change from the start of the answer on is sent, until a last event with an `error` says why there are no more:
        `sandbox_interrupted` after a pause, a rollback or a restart, `not_found` once the directory is removed or moved,
        and `too_large` if changes come faster than they are read. A watch cannot be taken up again: start another, and then list the directory.
        A sandbox may have 64 watches. They do not keep it from being idle. A WebSocket gets the same objects, one to a message.
      security: *token
      parameters:
        - *filePath
        - { name: recursive, in: query, description: "Watch the directories under it too, without following links.", schema: { type: boolean, default: false } }
        - name: exclude
          in: query
          description: Patterns for names, or for paths from the top, to leave out. The wildcards are `*`, `?` and `**`.
          schema: { type: array, items: { type: string } }
      responses:
        "200":
          description: Server-sent events, each `data:` line one JSON object.
          content:
            text/event-stream:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/FileEvent"
                  - type: object
                    additionalProperties: false
                    required: [error]
                    properties:
                      error: { $ref: "#/components/schemas/Failure" }
        "400": *error
        "401": *badToken
        "404": *error
        "409": *error
        "413": *error
        "429": *error
        "500": *error
        "503": *error

  /sandboxes/{id}/network:
    parameters: *id
    get:
      operationId: networkLog
      x-role: viewer
      tags: [network]
      summary: Page through, follow or export a sandbox's network log
      description: |
        The log outlives the sandbox. A page is newest first. An export or a stream is oldest first, ignores `limit`, and when
        it follows, ends with the sandbox. A connection's row is sent when it opens; its byte counts are added when it ends.
      parameters: &trafficQuery
        - $ref: "#/components/parameters/logLimit"
        - $ref: "#/components/parameters/logBefore"
        - $ref: "#/components/parameters/logSince"
        - $ref: "#/components/parameters/lastEvent"
        - { name: after, in: query, description: Only rows after this id., schema: { type: integer, format: int64 } }
        - { name: kind, in: query, description: "Any of `lookup`, `connection` and `request`, with commas between.", schema: { type: string } }
        - { name: verdict, in: query, description: "Without `kind`, this hides requests.", schema: { $ref: "#/components/schemas/Verdict" } }
        - { name: format, in: query, schema: { type: string, enum: [json, jsonl], default: json } }
        - name: follow
          in: query
          description: Go on as rows come. Unless the format is `jsonl`, they are server-sent events, from now or from `after` or `since`.
          schema: { type: boolean }
      responses: &trafficAnswers
        "200":
          description: Rows of the log.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [data, next_cursor, has_more]
                properties:
                  data: &networkEvents { type: array, items: { $ref: "#/components/schemas/NetworkEvent" } }
                  next_cursor: { type: string, nullable: true }
                  has_more: { type: boolean }
            application/x-ndjson: {}
            text/event-stream: {}
        "400": *error
        "401": *error
        "404": *error
        "429": *error

  /templates/{template}/builds/{build}/network:
    parameters: *buildId
    get:
      operationId: buildNetworkLog
      x-role: viewer
      tags: [templates]
      summary: Page through, follow or export a build's network log
      description: |
        It is read like a sandbox's, and following it ends with the build. It also has the traffic of each later boot of what
        the build made, for another size or after an upgrade. A row's `sandbox_id` is the build's id.
      parameters: *trafficQuery
      responses: *trafficAnswers

  /sandboxes/{id}/network/proposal:
    parameters: *id
    get:
      operationId: proposeRules
      x-role: viewer
      tags: [network]
      summary: Propose the rules that would lock a sandbox to what its network log has seen
      description: |
        Nothing is changed or woken. Each rule opens one host on one port, and nothing that the sandbox is refused now. The guest chose these hosts, so
        read them before you give them to `POST /sandboxes/{id}/network/lock`.
      responses:
        "200":
          description: The proposal.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Proposal" }
        "401": *error
        "404": *error

  /sandboxes/{id}/network/allow:
    parameters: *id
    post:
      operationId: allow
      x-role: member
      tags: [network]
      summary: Add rules to the allow list of an active or paused sandbox
      description: The first one closes all else. The word `all` removes every rule instead.
      requestBody: &rules
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [rules]
              properties:
                rules: { type: array, minItems: 1, maxItems: 1000, items: { type: string } }
      responses: &editedRules
        "200":
          description: All its rules.
          content:
            application/json:
              schema: *network
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /sandboxes/{id}/network/deny:
    parameters: *id
    post:
      operationId: deny
      x-role: member
      tags: [network]
      summary: Take rules out of the allow list, or add addresses to the deny list
      description: |
        The word `all` closes everything, and so does taking out the last allowed rule. A rule that another
        would go on allowing is refused, and nothing changes.
      requestBody: *rules
      responses: *editedRules

  /sandboxes/{id}/network/remove:
    parameters: *id
    post:
      operationId: removeRules
      x-role: member
      tags: [network]
      summary: Take rules out of the allow list or the deny list
      description: |
        Unlike `deny`, it also removes a rule that a wider one covers. Taking out the last allowed rule closes everything.
      requestBody: *rules
      responses: *editedRules

  /sandboxes/{id}/network/lock:
    parameters: *id
    post:
      operationId: lock
      x-role: member
      tags: [network]
      summary: Replace the allow list of an active or paused sandbox
      description: It is for rules from a proposal. An empty list closes everything but the agent's model. Rules that would leave the network open are refused.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [rules]
              properties:
                rules: { type: array, maxItems: 1000, items: { type: string } }
      responses: *editedRules

  /sandboxes/{id}/secrets:
    parameters: *id
    post:
      operationId: bindSecret
      x-role: member
      tags: [secrets]
      summary: Bind a secret to an active or paused sandbox
      description: Commands that start later have its stand-in. A variable that has held a test key takes no live one, nor the reverse.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [env_key, secret_name]
              properties:
                env_key: { type: string, pattern: "^[A-Za-z_][A-Za-z0-9_]{0,127}$" }
                secret_name: { type: string }
      responses:
        "201":
          description: Bound.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Binding" }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /sandboxes/{id}/secrets/{env_key}:
    parameters:
      - $ref: "#/components/parameters/id"
      - { name: env_key, in: path, required: true, schema: { type: string } }
    delete:
      operationId: unbindSecret
      x-role: member
      tags: [secrets]
      summary: Take a secret from a sandbox, and cut the connections that used it
      responses:
        "204": { description: Its stand-in no longer works. }
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /providers:
    get:
      operationId: listProviders
      x-role: viewer
      tags: [secrets]
      summary: List the services whose hosts and headers are known
      responses:
        "200":
          description: All of them, by name.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  additionalProperties: false
                  required: [name, display, auth_type, auth_config, hosts, token_shape, variables]
                  properties:
                    name: { type: string }
                    display: { type: string }
                    auth_type: &authType { type: string, enum: [bearer, basic, api-key, custom, per_host] }
                    auth_config: &auth { $ref: "#/components/schemas/Auth" }
                    hosts: &hosts { $ref: "#/components/schemas/Hosts" }
                    token_shape: { type: string }
                    variables: { type: array, items: { type: string }, description: The names that imply this provider. }
        "401": *error

  /secrets:
    post:
      operationId: createSecret
      x-role: admin
      tags: [secrets]
      summary: Add a secret to the vault
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Credential"
                - type: object
                  required: [name]
                  properties:
                    name: { type: string, pattern: "^[A-Za-z_][A-Za-z0-9_-]{0,127}$" }
                    default: &isDefault { type: boolean, description: "Agents get this key for its provider, where the team has several." }
      responses:
        "201":
          description: The secret, without its value.
          content: &secret
            application/json:
              schema: { $ref: "#/components/schemas/Secret" }
        "400": *error
        "401": *error
        "403": *error
        "409": *error
    get:
      operationId: listSecrets
      x-role: member
      tags: [secrets]
      summary: List the vault
      parameters:
        - name: revoked
          in: query
          description: List the revoked secrets instead, the last to be revoked first. It takes an admin.
          schema: { type: boolean }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: A page of secrets, by name.
          headers: *total
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Secret" } }
        "400": *error
        "401": *error
        "403": *error

  /secrets/{name}:
    parameters: &secretName
      - $ref: "#/components/parameters/secret"
    get:
      operationId: getSecret
      x-role: member
      tags: [secrets]
      summary: Get a secret, without its value
      responses:
        "200": { description: The secret., content: *secret }
        "401": *error
        "403": *error
        "404": *error
    patch:
      operationId: updateSecret
      x-role: admin
      tags: [secrets]
      summary: Change a secret's value or header, or make it its provider's default
      description: |
        The next request uses it. Stand-ins stay valid, so a change between a live and a test key is a `conflict`.
        Without `access_key_id`, an AWS key keeps its id and session token.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                value: { type: string }
                access_key_id: { type: string }
                session_token: { type: string }
                default: *isDefault
                auth: *auth
      responses:
        "200": { description: The secret., content: *secret }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
    delete:
      operationId: revokeSecret
      x-role: admin
      tags: [secrets]
      summary: Revoke a secret, and cut the connections that used it
      responses:
        "204": { description: "Its value is gone, its bindings are `revoked`, and its name is free. Its audit trail stays." }
        "401": *error
        "403": *error
        "404": *error

  /secrets/{name}/audit:
    parameters: *secretName
    get:
      operationId: secretAudit
      x-role: admin
      tags: [secrets]
      summary: List the requests that used a secret, or tried to
      description: The trail outlives the secret. An id gives one secret's, and a name that of every secret which has had the name.
      parameters:
        - $ref: "#/components/parameters/logLimit"
        - $ref: "#/components/parameters/logBefore"
        - $ref: "#/components/parameters/logSince"
        - { name: status, in: query, description: "`errors` is 400 and up.", schema: { type: string, enum: [2xx, 3xx, 4xx, 5xx, errors] } }
      responses:
        "200":
          description: Rows of the network log, newest first.
          content:
            application/json:
              schema: *networkEvents
        "400": *error
        "401": *error
        "403": *error
        "404": *error

  /secrets/{name}/sandboxes:
    parameters: *secretName
    get:
      operationId: secretSandboxes
      x-role: admin
      tags: [secrets]
      summary: List the sandboxes that a secret is bound to
      responses:
        "200":
          description: A row for each binding.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  additionalProperties: false
                  required: [sandbox_id, sandbox_name, env_key, status]
                  properties:
                    sandbox_id: { type: string, format: uuid }
                    sandbox_name: { type: string }
                    env_key: { type: string }
                    status: { type: string }
        "401": *error
        "403": *error
        "404": *error

  /sandboxes/{id}/ports:
    parameters: *id
    get:
      operationId: listListeners
      x-role: viewer
      tags: [previews]
      summary: List the TCP sockets that listen in an active sandbox
      responses:
        "200":
          description: Up to 1,000, by port.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  additionalProperties: false
                  required: [port, address]
                  properties:
                    port: { type: integer }
                    address: { type: string }
                    pid: { type: integer }
                    program: { type: string }
        "400": *error
        "401": *error
        "404": *error
        "409": *error

  /sandboxes/{id}/preview-ports:
    parameters: *id
    get:
      operationId: listPreviewPorts
      x-role: viewer
      tags: [previews]
      summary: List a sandbox's published ports
      responses:
        "200":
          description: All of them, in order.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [preview_access, ports]
                properties:
                  preview_access: *previewAccess
                  ports: { type: array, items: { $ref: "#/components/schemas/Port" } }
                  secret_address:
                    type: string
                    enum: [public, private]
                    description: Set if an E2B client made the sandbox, so that all its ports are open at a secret address. A private one needs a token as well.
        "401": *error
        "404": *error
    post:
      operationId: publishPort
      x-role: member
      tags: [previews]
      summary: Publish a port, or change one
      description: What is left out stays as it is. A change of `access` kills the port's tokens and cuts its connections. A sandbox may have 100.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [port]
              properties:
                port: { type: integer, minimum: 1024, maximum: 65535, description: Not 49983. }
                access: &access { $ref: "#/components/schemas/Access" }
                wake: &wake { type: boolean, description: An authorised request resumes the sandbox. }
      responses:
        "200":
          description: The port.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Port" }
        "400": *error
        "401": *error
        "403": *error
        "404": *error

  /sandboxes/{id}/preview-ports/{port}:
    parameters: &port
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/port"
    delete:
      operationId: unpublishPort
      x-role: member
      tags: [previews]
      summary: Unpublish a port, and cut its connections
      responses:
        "204": { description: "It is not published, and may not have been." }
        "400": *error
        "401": *error
        "403": *error
        "404": *error

  /sandboxes/{id}/preview-ports/{port}/token:
    parameters: *port
    post:
      operationId: previewToken
      x-role: member
      tags: [previews]
      summary: Get a token for a private port
      requestBody: &tokenRequest
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                expires_in_seconds: { type: integer, minimum: 1, maximum: 604800, description: Absent for no expiry. }
      responses: &tokenResponses
        "200":
          description: A token.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [token, port, header, query_param, access, preview_access, token_version, wake, url]
                properties:
                  token: { type: string }
                  port: { type: integer }
                  header: { type: string, enum: [X-Superserve-Preview-Token] }
                  query_param: { type: string, enum: [superserve_preview_token] }
                  access: *access
                  preview_access: *previewAccess
                  token_version: { type: integer }
                  wake: *wake
                  url: { type: string, description: A link that has the token. }
                  expires_at: { $ref: "#/components/schemas/Time" }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /sandboxes/{id}/preview-ports/{port}/token/rotate:
    parameters: *port
    post:
      operationId: rotatePreviewToken
      x-role: member
      tags: [previews]
      summary: Kill a private port's tokens, cut its connections, and get a new token
      requestBody: *tokenRequest
      responses: *tokenResponses

  /sandboxes/{id}/address/rotate:
    parameters: *id
    post:
      operationId: rotateAddress
      x-role: member
      tags: [previews]
      summary: Revoke the secret address of a sandbox that an E2B client made
      description: |
        The old address and its traffic tokens stop working, and their connections are cut. An E2B client that connects or lists
        again gets the new address, as the sandbox's id. 409 means that the sandbox has no such address.
      responses:
        "204": { description: Revoked. }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /forward:
    get:
      operationId: forward
      x-role: member
      tags: [previews]
      summary: Connect to any TCP port of a sandbox, over a WebSocket
      description: |
        Offer the subprotocols `emberbox.forward.v1` and `token.<access token>`. Binary messages, of up to 4 MiB, carry the
        connection's bytes. An empty one ends its direction, and a close before that is a reset. 404 means that nothing listens.
      security: [{ accessToken: [] }]
      parameters:
        - $ref: "#/components/parameters/sandbox"
        - { name: port, in: query, required: true, description: Not 49983., schema: { type: integer, minimum: 1, maximum: 65535 } }
      responses:
        "101": { description: Connected. }
        "400": *error
        "401": { $ref: "#/components/responses/BadToken" }
        "404": *error
        "409": *error
        "503": *error

  /webhooks:
    post:
      operationId: createWebhook
      x-role: admin
      tags: [webhooks]
      summary: Add a webhook
      description: |
        It gets the chosen events from now on, as signed POSTs that follow the Standard Webhooks specification.
        Each is sent at least once, and tried again for a day. A team may have 20 webhooks.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/WebhookSpec" }
      callbacks:
        delivery:
          "{$request.body#/url}":
            post:
              summary: Take an event in the standard format
              security: []
              parameters:
                - { name: webhook-id, in: header, required: true, description: "The delivery's id, the same in every attempt.", schema: { type: string } }
                - { name: webhook-timestamp, in: header, required: true, description: The attempt's Unix time., schema: { type: integer } }
                - { name: webhook-signature, in: header, required: true, schema: { type: string } }
              requestBody:
                required: true
                content:
                  application/json:
                    schema: { $ref: "#/components/schemas/WebhookPayload" }
              responses:
                "2XX": { description: It is delivered. }
                "410": { description: The webhook is turned off. }
                default: { description: It is tried again. }
      responses:
        "201":
          description: The webhook, with its `secret`.
          content: &webhook
            application/json:
              schema: { $ref: "#/components/schemas/Webhook" }
        "400": *error
        "401": *error
        "403": *error
        "409": *error
    get:
      operationId: listWebhooks
      x-role: admin
      tags: [webhooks]
      summary: List the team's webhooks
      responses:
        "200":
          description: All of them, by name.
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Webhook" } }
        "401": *error
        "403": *error

  /webhooks/{webhook}:
    parameters: &webhookName
      - $ref: "#/components/parameters/webhook"
    get:
      operationId: getWebhook
      x-role: admin
      tags: [webhooks]
      summary: Get a webhook, without its URL or its secret
      responses:
        "200": { description: The webhook., content: *webhook }
        "401": *error
        "403": *error
        "404": *error
    delete:
      operationId: deleteWebhook
      x-role: admin
      tags: [webhooks]
      summary: Remove a webhook, with its deliveries
      responses:
        "204": { description: It is gone. }
        "401": *error
        "403": *error
        "404": *error

  /webhooks/{webhook}/test:
    parameters: *webhookName
    post:
      operationId: testWebhook
      x-role: admin
      tags: [webhooks]
      summary: Send a test now
      description: Its type is `team.webhook_test`. It is not tried again. If the receiver takes it, a disabled webhook is turned on.
      responses: &attemptResponses
        "200":
          description: The delivery after the attempt. It has an `error` unless the receiver took it.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Delivery" }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "429": *error

  /webhooks/{webhook}/deliveries:
    parameters: *webhookName
    get:
      operationId: listDeliveries
      x-role: admin
      tags: [webhooks]
      summary: List a webhook's deliveries
      parameters:
        - { name: status, in: query, schema: { type: string, enum: [pending, delivered, failed] } }
        - { name: limit, in: query, description: More than 200 gives 200., schema: { type: integer, minimum: 1, default: 200 } }
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: A page of deliveries, newest first.
          headers: *total
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Delivery" } }
        "400": *error
        "401": *error
        "403": *error
        "404": *error

  /webhooks/{webhook}/deliveries/{delivery}/resend:
    parameters:
      - $ref: "#/components/parameters/webhook"
      - { name: delivery, in: path, required: true, description: "A delivery's id, or `latest`.", schema: { type: string } }
    post:
      operationId: resendDelivery
      x-role: admin
      tags: [webhooks]
      summary: Make one more attempt at a delivery now
      description: The request has the same `webhook-id` as before.
      responses: *attemptResponses

  /teams:
    get:
      operationId: listTeams
      x-role: viewer
      tags: [teams]
      summary: Get the key's team, with its quota
      description: An owner of the host's first team gets all the others after it.
      responses:
        "200":
          description: The key's own team comes first.
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Team" } }
        "401": *error
    post:
      operationId: createTeam
      x-role: owner
      tags: [teams]
      summary: Add a team
      description: Only the host's first team may.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: &teamName { type: string, minLength: 1, maxLength: 64, description: "No other team may have it, in any letter case." }
      responses:
        "201":
          description: The team, with an owner's `api_key` that is never shown again.
          content: &team
            application/json:
              schema: { $ref: "#/components/schemas/Team" }
        "400": *error
        "401": *error
        "403": *error
        "409": *error

  /teams/{team}:
    parameters: &teamID
      - $ref: "#/components/parameters/team"
    patch:
      operationId: updateTeam
      x-role: owner
      tags: [teams]
      summary: Rename a team, or set its quota
      description: Only the host's first team may set a quota, or change another team. A lower quota stops nothing that runs.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                name: *teamName
                quota: { $ref: "#/components/schemas/Quota" }
      responses:
        "200": { description: The team., content: *team }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
    delete:
      operationId: deleteTeam
      x-role: owner
      tags: [teams]
      summary: Delete an empty team
      description: >-
        Only the host's first team may, and it cannot delete itself. The team must have no sandbox, snapshot, template, secret or webhook.
        Its API keys and invitations end. Its members are removed, and a member of no other team loses their account.
      responses:
        "204": { description: Deleted. }
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /teams/{team}/members:
    parameters: *teamID
    get:
      operationId: listMembers
      x-role: viewer
      tags: [teams]
      summary: List the team's members
      description: A restricted key may not.
      responses:
        "200":
          description: In the order that they joined.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [members]
                properties:
                  members: { type: array, items: { $ref: "#/components/schemas/Member" } }
        "401": *error
        "403": *error
        "404": *error

  /teams/{team}/members/{id}:
    parameters: &inTeam
      - $ref: "#/components/parameters/team"
      - $ref: "#/components/parameters/id"
    patch:
      operationId: updateMember
      x-role: admin
      tags: [teams]
      summary: Change a member's role
      description: Neither role may be above the caller's, and a team keeps one owner. A lower role lowers the keys that they made.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [role]
              properties:
                role: &role { $ref: "#/components/schemas/Role" }
      responses:
        "200":
          description: The member.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Member" }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error
    delete:
      operationId: removeMember
      x-role: admin
      tags: [teams]
      summary: Remove a member
      description: Their keys, invitations, tokens and open streams in this team end with it. With their last team goes their account.
      responses:
        "204": { description: Done. }
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /teams/{team}/invitations:
    parameters: *teamID
    get:
      operationId: listInvitations
      x-role: admin
      tags: [teams]
      summary: List the invitations that can still be used
      responses:
        "200":
          description: Newest first, without their links.
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Invitation" } }
        "401": *error
        "403": *error
        "404": *error
    post:
      operationId: invite
      x-role: admin
      tags: [teams]
      summary: Make a link that lets one person join, within a week
      description: The server sends no mail. A team may have 1,000 open invitations.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                role: *role
                email: { type: string, description: "If given, only this address may use it." }
      responses:
        "201":
          description: The invitation, with a `url` that is never shown again.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Invitation" }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /teams/{team}/invitations/{id}:
    parameters: *inTeam
    delete:
      operationId: revokeInvitation
      x-role: admin
      tags: [teams]
      summary: Revoke an invitation
      responses:
        "204": { description: Done. }
        "401": *error
        "403": *error
        "404": *error

  /teams/{team}/keys:
    parameters: *teamID
    get:
      operationId: listKeys
      x-role: admin
      tags: [teams]
      summary: List the team's API keys
      responses:
        "200":
          description: Newest first, without their text.
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Key" } }
        "401": *error
        "403": *error
        "404": *error
    post:
      operationId: createKey
      x-role: admin
      tags: [teams]
      summary: Make an API key
      description: It is a child of the caller's key, so it expires no later, and is revoked with that key. A team may have 1,000.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: *teamName
                role: *role
                restricted: { type: boolean, description: Confines it to the sandboxes that it makes or that are shared with it. A `ceiling` implies this. }
                ceiling: &ceiling { $ref: "#/components/schemas/Ceiling" }
                expires_in_seconds: { type: integer, minimum: 1, nullable: true }
      responses:
        "201":
          description: The key, with a `key` that is never shown again.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Key" }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /teams/{team}/keys/{id}:
    parameters: *inTeam
    get:
      operationId: getKey
      x-role: admin
      tags: [teams]
      summary: Get an API key, and what would end if it were revoked
      responses:
        "200":
          description: The key, with `dependents`.
          content: &key
            application/json:
              schema: { $ref: "#/components/schemas/Key" }
        "401": *error
        "403": *error
        "404": *error
    delete:
      operationId: revokeKey
      x-role: admin
      tags: [teams]
      summary: Revoke an API key, with its tokens, open streams and dependents
      responses:
        "204":
          description: It has ended. The audit log names each dependent that ended with it.
          headers:
            X-Also-Revoked: { description: "How many those were, as in `keys=2, invitations=1`.", schema: { type: string } }
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /teams/{team}/keys/{id}/rotate:
    parameters: *inTeam
    post:
      operationId: rotateKey
      x-role: admin
      tags: [teams]
      summary: Give an API key a new value
      description: |
        The old value ends, with its tokens, preview links and open streams. The key keeps its id, expiry, children and sandboxes.
        A key may rotate itself and its dependents. Other keys are rotated in the dashboard.
      responses:
        "200": { description: "The key, with a `key` that is never shown again.", content: *key }
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /sandboxes/{id}/shares:
    parameters: *id
    get:
      operationId: listShares
      x-role: member
      tags: [teams]
      summary: List the restricted keys that have a sandbox
      description: A restricted key may not call this, nor share or unshare.
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema: { type: array, items: &share { $ref: "#/components/schemas/Share" } }
        "401": *error
        "403": *error
        "404": *error
    post:
      operationId: share
      x-role: member
      tags: [teams]
      summary: Share a sandbox with a restricted key
      description: |
        The key also gets the sandbox's snapshots, and the forks that are made from now on, unless somebody
        else gives a fork rules, secrets or variables that its source lacks.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [key]
              properties:
                key: { type: string, description: A restricted key's name or id. }
      responses:
        "200":
          description: The key has the sandbox.
          content:
            application/json:
              schema: *share
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error

  /sandboxes/{id}/shares/{key}:
    parameters:
      - $ref: "#/components/parameters/id"
      - { name: key, in: path, required: true, description: A restricted key's name or id., schema: { type: string } }
    delete:
      operationId: unshare
      x-role: member
      tags: [teams]
      summary: Take a sandbox and all its forks from a restricted key
      responses:
        "204": { description: "The key's tokens, links and streams for them have ended." }
        "400": *error
        "401": *error
        "403": *error
        "404": *error
        "409": *error

components:
  securitySchemes:
    apiKey: { type: apiKey, in: header, name: X-API-Key, description: A team's key. }
    accessToken:
      type: apiKey
      in: header
      name: X-Access-Token
      description: A sandbox's `access_token`. It names the sandbox, and is good for as long as the key that it was issued to.

  parameters:
    team: { name: team, in: path, required: true, description: "The team's id, or `current`.", schema: { type: string } }
    id: { name: id, in: path, required: true, description: "A UUID, or `sb-<region>-<uuid>`. For a sandbox or a snapshot, also its name or the start of its id.", schema: { type: string } }
    sandbox:
      name: X-Superserve-Sandbox-Id
      in: header
      description: If given, here or in a host name `boxd-<id>.…`, it must be the token's sandbox.
      schema: { type: string }
    process: { name: process, in: path, required: true, description: "An id, or a name: the live process with it, else the newest.", schema: { type: string } }
    run: { name: run, in: path, required: true, description: "A run's id, or `latest`.", schema: { type: string } }
    template: { name: template, in: path, required: true, description: "A template's id, or its name with `/` as `%2F`. To get or delete a template, a bare `/` will do.", schema: { type: string } }
    secret: { name: name, in: path, required: true, description: "A secret's name or id. One that came in `credentials` has only its id.", schema: { type: string } }
    webhook: { name: webhook, in: path, required: true, description: A webhook's name or id., schema: { type: string } }
    port: { name: port, in: path, required: true, schema: { type: integer } }
    logLimit: { name: limit, in: query, description: More than 200 gives 200., schema: { type: integer, minimum: 1, default: 50 } }
    logBefore: { name: before, in: query, description: "Only rows before this `next_cursor`, id or time.", schema: { type: string } }
    logSince: { name: since, in: query, description: Only rows from this time on., schema: { type: string, format: date-time } }
    lastEvent: { name: Last-Event-ID, in: header, description: "An event's `id`, to go on after it. It overrides the query.", schema: { type: integer } }
    limit: { name: limit, in: query, description: "Absent for all; more than 200 gives 200.", schema: { type: integer, minimum: 1 } }
    offset: { name: offset, in: query, schema: { type: integer, minimum: 0, default: 0 } }

  responses:
    BadToken:
      description: The access token is missing, wrong, or another sandbox's.
      content:
        text/plain:
          schema: { type: string }
    Error:
      description: |
        | Status | Code | Meaning |
        |---|---|---|
        | 400 | `bad_request` | The message names the fault. |
        | 400 | `unsupported` | The sandbox's guest agent is too old for this. Restart the sandbox. |
        | 401 | `unauthorized` | The API key is missing or wrong. |
        | 403 | `forbidden` | The key's role or team may not do this, or the key is restricted. |
        | 404 | `not_found` | Unknown, deleted, or another team's. |
        | 404 | `sandbox_route_stale` | The token's sandbox is deleted. Nothing was run. |
        | 405 | `method_not_allowed` | The path takes other methods. |
        | 409 | `conflict` | The sandbox or file is not in the state that the call needs. |
        | 409 | `sandbox_pausing` | Try again in a second. |
        | 409 | `sandbox_interrupted` | A pause, rollback, delete, crash, revoked key or server stop cut the call short. It may have run: do not resend it blindly. |
        | 409 | `process_not_ready` | The process ended, or time ran out, before its port opened. |
        | 409 | `missing_credential` | The sandbox has no key for its agent's model. The message has the cure. |
        | 409 | `guest_unresponsive` | The sandbox runs, but its guest does not answer. Restart it, or wait. |
        | 409 | `vm_stalled` | The program that runs the sandbox's VM makes no progress. Restart the sandbox. |
        | 409 | `disk_damaged` | The sandbox's disk cannot be booted. The message names snapshots to roll back to. |
        | 410 | `gone` | The idempotency key's snapshot is deleted. |
        | 413 | `too_large` | The message names the limit. |
        | 422 | `bad_reference`, `image_pull_failed`, `unsupported_platform`, `image_unsafe`, `image_too_large` | The image cannot be had, or used. |
        | 422 | `build_failed`, `boot_failed`, `start_cmd_failed`, `ready_cmd_failed`, `snapshot_failed` | The template cannot be built, or booted. |
        | 422 | `git_failed` | The repository cannot be cloned or read. The message has git's own words. |
        | 429 | `rate_limited` | The message names the limit. |
        | 429 | `too_many_sandboxes`, `too_many_snapshots` | The team is at its quota. |
        | 429 | `disk_quota_exceeded` | The team has used up its quota of disk. Delete snapshots, sandboxes or templates. |
        | 429 | `too_many_templates`, `too_many_builds` | The message names the limit. |
        | 500 | `exec_failed`, `sandbox_filesystem_error` | The guest failed. |
        | 500 | `internal_error` | The server failed, and logged why. |
        | 503 | `capacity_unavailable` | The host lacks memory or disk. Nothing was started. |
        | 503 | `host_draining` | The host is about to reboot. |
        | 503 | `node_unavailable` | In a fleet, the only node that has this cannot be reached, or is lost. |
        | 503 | `database_unavailable`, `object_store_unavailable` | A fleet cannot reach that. Sandboxes run on. |
        | 503 | `sandbox_unavailable` | The sandbox is not running. Nothing was run: activate it and resend. |
        | 507 | `sandbox_storage_full` | The sandbox's disk is full. |
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [error]
            properties:
              error: { $ref: "#/components/schemas/Failure" }

  schemas:
    Role:
      type: string
      enum: [viewer, member, admin, owner]
      description: Nobody can give one above their own. The default for a key or an invitation is `member`.

    Quota:
      type: object
      additionalProperties: false
      description: The first three count sandboxes that are not paused. A limit that is 0 or absent is no limit.
      properties:
        sandboxes: &count { type: integer, minimum: 0 }
        vcpu: *count
        memory_mib: *count
        snapshots: *count
        disk_mib: { type: integer, minimum: 0, description: "Once the team uses this much, it can add no sandbox, snapshot or build. What it has goes on working." }

    Used:
      type: object
      additionalProperties: false
      description: What counts against a quota. The first three count sandboxes that are not paused.
      required: [sandboxes, vcpu, memory_mib, snapshots]
      properties:
        sandboxes: *count
        vcpu: *count
        memory_mib: *count
        snapshots: *count
        disk_mib: { type: integer, minimum: 0, description: "The host's disk that the team's sandboxes, snapshots and templates take. Shared blocks count once, and the system's base does not count. Absent until it has been measured." }
        disk_measured_at: { $ref: "#/components/schemas/Time" }

    Team:
      type: object
      additionalProperties: false
      required: [id, name, quota, used, created_at]
      properties:
        id: &uuid { type: string, format: uuid }
        name: { type: string }
        quota: { $ref: "#/components/schemas/Quota" }
        used: { $ref: "#/components/schemas/Used" }
        created_at: &moment { $ref: "#/components/schemas/Time" }
        api_key: { type: string }

    Member:
      type: object
      additionalProperties: false
      required: [user_id, email, full_name, status, role, created_at, updated_at]
      properties:
        user_id: *uuid
        email: { type: string }
        full_name: { type: string }
        status: { type: string, enum: [active] }
        role: *role
        created_at: *moment
        updated_at: *moment

    Invitation:
      type: object
      additionalProperties: false
      required: [id, role, created_at, expires_at]
      properties:
        id: *uuid
        role: *role
        email: { type: string }
        created_at: *moment
        expires_at: *moment
        url: { type: string }

    Key:
      type: object
      additionalProperties: false
      required: [id, name, role, restricted, hint, created_at]
      properties:
        id: *uuid
        name: { type: string }
        role: *role
        restricted: { type: boolean }
        ceiling: *ceiling
        mcp: { type: boolean, description: "It is the identity that a model has through MCP in place of its parent. It has no value, and ends only with its parent." }
        self: { type: boolean, description: It is the key that made this call. }
        hint: { type: string, description: Its last four characters. }
        parent_id: { type: string, description: The key that made it. It ends with that key. }
        user_id: { type: string, description: "The member who made it, or made the key that did. It ends when they leave." }
        created_at: *moment
        expires_at: *moment
        last_used_at: *moment
        key: { type: string }
        dependents:
          type: object
          additionalProperties: false
          description: All that was made with it, or with those keys in turn. Only `getKey` gives this, and leaves it empty for a key above the caller's role.
          required: [keys, invitations]
          properties:
            keys: { type: array, items: { $ref: "#/components/schemas/Key" } }
            invitations: { type: array, items: { $ref: "#/components/schemas/Invitation" } }

    Ceiling:
      type: object
      additionalProperties: false
      description: The most that a restricted key can give the sandboxes that it makes. An empty one allows the system's templates, with no network and no secrets.
      properties:
        templates: { type: array, maxItems: 200, items: { type: string }, description: "The team's templates, by name, or `*` for all." }
        images: { type: boolean, description: "Any image, and templates that it builds itself. This needs `all` in `allow_out`." }
        allow_out: { type: array, maxItems: 1000, items: { type: string }, description: "The rules that its sandboxes start with, or `all` for the public network." }
        secrets: { type: array, maxItems: 200, items: { type: string }, description: "Secrets of the vault, by name." }
        model_secrets: { type: boolean, description: Adds the team's default secret for each provider of agents' models. }

    Share:
      type: object
      additionalProperties: false
      required: [key_id, key_name, may_widen]
      properties:
        key_id: *uuid
        key_name: { type: string }
        may_widen: { type: boolean, description: "The key may add rules and secrets up to its ceiling, because it made the sandbox and nobody else has changed its rules or secrets." }

    Time:
      type: string
      format: date-time
      pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$'
    Name:
      type: string
      minLength: 1
      maxLength: 64
      description: Spaces around it are dropped. Names need not be unique.
    Metadata:
      type: object
      maxProperties: 64
      additionalProperties: { type: string }
      description: Keys of 256 bytes, values of 2,048, and 16,384 in all. Keys may not start with `superserve.` or `_superserve`.
    Access: { type: string, enum: [public, private] }
    PreviewAccess:
      type: string
      enum: [public, private]
      description: What a port gets that is published without `access`. The default is `private`, or a fork's source's. A restricted key cannot choose `public`.

    AutoPause:
      type: integer
      nullable: true
      minimum: 1
      maximum: 604800
      description: Pause this long after the latest start or resume, busy or idle.
    AutoDelete:
      type: integer
      nullable: true
      minimum: 0
      maximum: 2592000
      description: Delete after this much unbroken time paused. Set while paused, it counts from then. A drain, a crash or a full host does not start it.
    IdleTimeout:
      type: integer
      nullable: true
      minimum: 1
      maximum: 316224000
      description: Pause after this long without a command, a connection or real use of the CPU.
    MaxLifetime:
      type: integer
      nullable: true
      minimum: 1
      maximum: 316224000
      description: Delete this long after creation, running or paused.
    Checkpoints:
      type: object
      nullable: true
      additionalProperties: false
      description: Take a snapshot at each interval while it runs, and keep the newest.
      required: [interval_seconds, keep]
      properties:
        interval_seconds: { type: integer, minimum: 1, maximum: 316224000 }
        keep: { type: integer, minimum: 1, maximum: 1000 }

    SandboxSpec:
      type: object
      additionalProperties: false
      properties:
        name: { $ref: "#/components/schemas/Name" }
        key:
          type: string
          minLength: 1
          maxLength: 255
          description: Get or create. If a sandbox of the team has exactly this key, it is returned instead. If a restricted key cannot see that one, it gets 409.
        from_template: { type: string, default: emberbox/base, description: "A name or an id. It gives the default size. `superserve/` stands for `emberbox/`." }
        image: { type: string, description: "An OCI image, in place of a template. If it needs more than `disk_mib`, the disk is made larger." }
        build_spec:
          allOf: [{ $ref: "#/components/schemas/BuildSpec" }]
          description: What to build, in place of a template. It is built under the sandbox's rules, and cached like an image.
        agent: { $ref: "#/components/schemas/AgentSpec" }
        repo: { $ref: "#/components/schemas/RepoSpec" }
        layout: { type: string, enum: [standard, superserve], description: "The default is the template's. In `superserve`, root has the name `user` and the home `/home/user`, and `exec` starts in the home unless the template has a directory." }
        keep_run: *keepRun
        from_snapshot: { type: string, description: "A snapshot's id or name. The sandbox has its size, and the variables, secrets and rules that the request does not replace." }
        vcpu: { type: integer, minimum: 1, maximum: 32, description: "The default is the template's: 1, or with an agent, 2." }
        memory_mib: { type: integer, minimum: 256, maximum: 131072, description: "Likewise 1024, or 2048." }
        disk_mib: { type: integer, minimum: 1024, maximum: 131072, description: "Likewise 4096, or 8192." }
        metadata: { $ref: "#/components/schemas/Metadata" }
        env_vars:
          type: object
          maxProperties: 64
          additionalProperties: { type: string }
          description: For every command. Names of 256 bytes, values of 8,192, and 65,536 in all.
        timeout_seconds: *autoPause
        auto_delete_seconds: *autoDelete
        idle_timeout_seconds: *idleTimeout
        max_lifetime_seconds: *maxLifetime
        checkpoints: *checkpoints
        network: *network
        secrets:
          type: object
          maxProperties: 32
          additionalProperties: { type: string }
          description: For each variable, the name of a secret in the vault. The variable holds a stand-in.
        credentials:
          type: object
          additionalProperties:
            oneOf: [{ type: string }, { $ref: "#/components/schemas/Credential" }]
          description: |
            For each variable, a key of the sandbox's own, kept until it, its snapshots and its forks are all deleted. A well-known
            variable (see `/providers`) needs only the value. `AWS_ACCESS_KEY_ID` and `AWS_SESSION_TOKEN` join the AWS secret key.
        preview_access: *previewAccess

    Sandbox:
      type: object
      additionalProperties: false
      required: [id, name, status, vcpu_count, memory_mib, disk_mib, metadata, preview_access, created_at, disk_boots, template, user, working_dir]
      properties:
        id: { type: string, format: uuid }
        name: { type: string }
        status: { type: string, enum: [starting, active, pausing, paused, resuming, failed] }
        vcpu_count: { type: integer }
        memory_mib: { type: integer }
        disk_mib: { type: integer }
        metadata: { $ref: "#/components/schemas/Metadata" }
        network: *network
        secrets: { type: array, items: { $ref: "#/components/schemas/Binding" }, description: Lists leave it out. }
        preview_access: *previewAccess
        created_at: { $ref: "#/components/schemas/Time" }
        timeout_seconds: *autoPause
        auto_delete_seconds: *autoDelete
        auto_delete_at: { $ref: "#/components/schemas/Time" }
        deadline:
          type: object
          description: The timeout that an E2B client gave a running sandbox. Setting `timeout_seconds`, even to null, removes it.
          additionalProperties: false
          required: [at, then]
          properties:
            at: { $ref: "#/components/schemas/Time" }
            then: { type: string, enum: [pause, shut_down, delete], description: "`shut_down` is a pause that keeps only the disk." }
        idle_timeout_seconds: *idleTimeout
        max_lifetime_seconds: *maxLifetime
        checkpoints: *checkpoints
        key: { type: string }
        parent_id: { type: string, format: uuid, description: "The sandbox that it was forked from, directly or through a snapshot." }
        source_snapshot_id: { type: string, format: uuid }
        template_id: { type: string, format: uuid }
        template: { type: string, description: The name of the template that it stems from. }
        image: { type: string }
        user: { type: string, description: "Who commands run as." }
        working_dir: { type: string, description: "Where commands, terminals, processes and runs start: its repository, the template's directory, or `/workspace`." }
        repo: { $ref: "#/components/schemas/Repo" }
        agent: { $ref: "#/components/schemas/Agent" }
        reclaimable_bytes: &reclaimable
          type: integer
          format: int64
          description: >-
            The host's disk that deleting it would free: the blocks that nothing else shares. Only a get or a list has it.
            It is absent until it has been measured, for a moment after a change, and in a fleet while only the object store has the files.
        disk_boots: { type: integer, description: "How often it has booted from its disk, without its memory." }
        progress: { type: string, description: What a `starting` sandbox is waiting for. }
        last_error: { type: string, description: "Why it failed, last lost its memory, or was last paused unasked." }
        unresponsive_since: { type: string, format: date-time, description: "Present while it runs but its guest does not answer. The status stays `active`. A restart cures it." }
        node: { type: string, description: "In a fleet, the name of the node that has it. Absent while only the object store does." }
        stored: { type: boolean, description: "In a fleet, true once it is paused and the object store has all of it. Absent until then." }
        stored_at: { type: string, format: date-time, description: "In a fleet, the moment that it would go back to if its node were lost." }
        access_token: { type: string, description: "For the data plane. Lists leave it out, and a viewer gets none." }

    Snapshot:
      type: object
      additionalProperties: false
      required: [id, sandbox_id, template_id, kind, status, name, size_bytes, resources, automatic, created_at, ready_at]
      properties:
        id: { type: string, format: uuid }
        sandbox_id: { type: string, format: uuid }
        template_id: { type: string, nullable: true }
        kind: { type: string, enum: [mem+fs] }
        status: { type: string, enum: [ready] }
        name: { type: string, nullable: true }
        size_bytes: { type: integer, format: int64, description: "Its memory and disk, counting the blocks that it shares with others." }
        reclaimable_bytes: *reclaimable
        resources:
          type: object
          additionalProperties: false
          required: [vcpu_count, memory_mib, disk_mib]
          properties:
            vcpu_count: { type: integer }
            memory_mib: { type: integer }
            disk_mib: { type: integer }
        created_at: { $ref: "#/components/schemas/Time" }
        ready_at: { $ref: "#/components/schemas/Time" }
        expires_at: { $ref: "#/components/schemas/Time" }
        automatic: { type: boolean, description: A checkpoint. }
        unanswered: { type: boolean, description: "True if its guest did not answer just before it was taken, and otherwise absent. A fork or a rollback then boots from its disk." }
        stored: { type: boolean, description: "In a fleet, true once the object store has it. Absent until then." }

    Exec:
      type: object
      additionalProperties: false
      required: [command]
      properties:
        command: { type: string, maxLength: 131071, description: "A line for `/bin/sh -c`; or with `args`, the program." }
        args: { type: array, items: { type: string, maxLength: 131071 } }
        env: { type: object, maxProperties: 1024, additionalProperties: { type: string }, description: Laid over the sandbox's. }
        working_dir: { type: string, description: "The default is the sandbox's `working_dir`. In the layout `superserve`, the user's home takes the place of `/workspace`." }
        timeout_s: { type: number, minimum: 0, maximum: 31622400, description: "Absent or 0 gives 30 over HTTP, and none over a WebSocket. Paused time does not count." }
        user: { type: string, description: "`name`, `uid`, `name:group` or `uid:gid`. The default is the template's, or else root." }

    ExecResult:
      type: object
      additionalProperties: false
      required: [stdout, stderr, exit_code]
      properties:
        stdout: { type: string, description: Bytes that are not UTF-8 become U+FFFD; `/exec/connect` keeps them. }
        stderr: { type: string }
        exit_code: &exitCode
          type: integer
          description: 124 after a timeout, 126 or 127 if the program cannot be run, 128+n after signal n.
        timed_out: &timedOut { type: boolean }
        oom_killed: &oomKilled { type: boolean, description: One of its processes was killed for memory. }
        truncated: { type: boolean, description: "Only the first 8 MiB were kept, or less if escaping would take the answer over 10 MiB." }

    ExecOutput:
      type: object
      additionalProperties: false
      required: [timestamp]
      properties:
        timestamp: { $ref: "#/components/schemas/Time" }
        stdout: { type: string }
        stderr: { type: string }

    ExecEnd:
      type: object
      additionalProperties: false
      required: [timestamp, exit_code, finished]
      properties:
        timestamp: { $ref: "#/components/schemas/Time" }
        exit_code: *exitCode
        timed_out: *timedOut
        oom_killed: *oomKilled
        error: { type: string, description: Why there is no result. Then `exit_code` is -1. }
        code: { type: string, description: The error's code. }
        finished: { type: boolean, enum: [true] }

    Process:
      type: object
      additionalProperties: false
      required: [id, name, argv, terminal, status, restart, restarts, created_at]
      properties:
        id: { type: string, format: uuid, description: A fork's copy has the same one. }
        name: { type: string }
        argv: { type: array, items: { type: string } }
        terminal: { type: boolean }
        status: { type: string, enum: [running, restarting, exited, lost], description: A `lost` one has a `reason` and no exit code. }
        restart: *restart
        restarts: { type: integer }
        exit_code: *exitCode
        timed_out: *timedOut
        oom_killed: *oomKilled
        reason: { type: string }
        stopped_by: { type: string, description: "The name of the person or the key that stopped it, if any did." }
        created_at: { $ref: "#/components/schemas/Time" }
        ended_at: { $ref: "#/components/schemas/Time" }

    LogEntry:
      type: object
      additionalProperties: false
      required: [offset, next_offset]
      properties:
        offset: { type: integer, format: int64 }
        next_offset: { type: integer, format: int64 }
        dropped_bytes: { type: integer, format: int64, description: "How many bytes before this were asked for, and are no longer kept." }
        stream: { type: string, enum: [stdout, stderr] }
        text: { type: string }
        base64: { type: string, format: byte, description: "The exact bytes, where they are not UTF-8." }
        finished: { type: boolean }
        process: { $ref: "#/components/schemas/Process" }
        error: { $ref: "#/components/schemas/Failure" }

    RepoSpec:
      description: |
        A repository to clone into `/workspace/NAME` before the sandbox becomes active, with the sandbox's secrets. A sandbox with network rules gets
        those that let it read the repository. An address for SSH stands for the one for HTTPS, and `#NAME` after a URL names a branch.
      oneOf:
        - { type: string, description: Its URL. }
        - type: object
          additionalProperties: false
          required: [url]
          properties:
            url: { type: string }
            branch: { type: string, description: "A branch or a tag. The default is the repository's own." }
            dir: { type: string, description: "Where the clone goes, in place of `/workspace/NAME`. It must be empty or missing." }
    Repo:
      type: object
      additionalProperties: false
      description: The git checkout in which commands start. Forks and snapshots have it too.
      required: [path]
      properties:
        path: { type: string }
        url: { type: string, description: Absent for a checkout that was uploaded. }
        branch: { type: string, description: What was checked out at first. Absent for a detached head. }
        commit: { type: string, description: The commit that was brought in. Absent until the clone has ended. }
    TrySpec:
      type: object
      additionalProperties: false
      description: There are `count` attempts for each pair of a prompt and a model, and 100 at most in all.
      required: [prompts]
      properties:
        prompts: { type: array, minItems: 1, items: { type: string, minLength: 1, maxLength: 100000 } }
        models: { type: array, items: { type: string }, description: The default is the sandbox's own. }
        count: { type: integer, minimum: 1, maximum: 100, default: 1 }
        check: *check
        check_timeout_seconds: *checkTimeout
        name: { type: string, minLength: 1, maxLength: 64, description: "The forks are named `NAME-1`, `NAME-2` and so on, after the highest such number in use. The default is the sandbox's name." }
        budget: { $ref: "#/components/schemas/Budget" }
        mcp_servers: { type: object, maxProperties: 32, additionalProperties: { $ref: "#/components/schemas/MCPServer" } }
        args: { type: array, maxItems: 256, items: { type: string }, description: More arguments for the agent's program. }
        new_conversation: { type: boolean }
    Try:
      type: object
      additionalProperties: false
      required: [id, sandbox_id, snapshot_id, done, created_at, attempts]
      properties:
        id: { type: string, format: uuid }
        sandbox_id: { type: string, format: uuid, description: The sandbox that it began from. }
        snapshot_id: { type: string, format: uuid }
        check: { type: string }
        check_timeout_seconds: { type: integer }
        done: { type: boolean }
        created_at: { $ref: "#/components/schemas/Time" }
        attempts: { type: array, items: { $ref: "#/components/schemas/Result" }, description: "Those that have not been deleted, in the order of the prompts." }
    Result:
      type: object
      additionalProperties: false
      description: A row of a comparison. Its run is the attempt's, or else the newest that began in the sandbox.
      required: [sandbox_id, name, sandbox_status, stage, seconds, cost_usd, changes, check, pullable]
      properties:
        sandbox_id: { type: string, format: uuid }
        name: { type: string }
        sandbox_status: { type: string, description: The sandbox's `status`. }
        stage: { type: string, enum: [running, checking, pausing, done] }
        run_id: { type: string, format: uuid }
        prompt: { type: string }
        model: { type: string }
        outcome: { type: string, enum: [queued, running, succeeded, failed, cancelled, interrupted], description: The run's status. Absent if there has been no run. }
        undone: { $ref: "#/components/schemas/Undoing" }
        error: { $ref: "#/components/schemas/Failure" }
        message: { type: string, description: The agent's final message. }
        seconds: { type: number, description: "How long the attempt's run took, or else all the runs that began in the sandbox." }
        cost_usd: { type: number, nullable: true, description: "What those runs cost, if the agent says." }
        changes:
          type: object
          nullable: true
          additionalProperties: false
          description: What has changed in the working directory since the sandbox was created or forked. Null until it has been counted.
          required: [files, lines_added, lines_removed]
          properties:
            files: { type: integer }
            lines_added: { type: integer }
            lines_removed: { type: integer }
            partial: { type: boolean, description: "The lines of some files are not counted: those over 4 MiB, and those past 2,000 files or 64 MiB." }
        changes_error: { type: string, description: Why the changes could not be counted. }
        check:
          type: object
          nullable: true
          additionalProperties: false
          description: Null until a check has ended.
          required: [command, status, output]
          properties:
            command: { type: string }
            status: { type: string, enum: [passed, failed, timed_out, not_run] }
            exit_code: { type: integer }
            output: { type: string, description: "The last 4 KiB that it printed, or why it was not run." }
            process: { type: string, description: The name of the process whose log has all that it printed. }
        pullable: { type: boolean, description: "The sandbox has a repository, whose work `emberbox pull` fetches." }
    Proposal:
      type: object
      additionalProperties: false
      required: [rules, left_out, truncated]
      properties:
        rules: { type: array, items: { $ref: "#/components/schemas/ProposedRule" }, description: The proposed allow list. }
        left_out: { type: array, items: { $ref: "#/components/schemas/ProposedRule" }, description: "Hosts that it looked up or was refused, and never reached by name." }
        truncated: { type: boolean, description: "It has tried more than 1,000 hosts, and the later ones are missing." }
    ProposedRule:
      type: object
      additionalProperties: false
      required: [rule, seen]
      properties:
        rule: { type: string }
        seen: { type: integer, description: How many rows of the log it stands for. }

    Failure:
      type: object
      additionalProperties: false
      required: [code, message]
      properties:
        code: { type: string }
        message: { type: string, minLength: 1 }
        errno: { type: string, description: "The guest's system error, such as `EIO`." }

    AgentSpec:
      oneOf:
        - { type: string, description: "`claude-code`, `codex` or `opencode`." }
        - type: object
          additionalProperties: false
          properties:
            name: &agentName { type: string, description: "`claude-code`, `codex`, `opencode`, or with `command`, `custom`." }
            command: &agentCommand
              type: array
              items: { type: string }
              description: The user's own agent. An argument `{prompt}` stands for the prompt, which otherwise comes last.
            provider: &agentProvider { type: string, description: "Whose models it uses, where it could use several." }
            model: &agentModel { type: string, description: For runs that name none. }
    Agent:
      type: object
      additionalProperties: false
      required: [name, allow_out]
      properties:
        name: *agentName
        command: *agentCommand
        provider: *agentProvider
        model: *agentModel
        allow_out: { type: array, items: { type: string }, description: "What is open for its model, beside a `network` that restricts the sandbox. `/network/deny` closes it." }

    Budget:
      type: object
      additionalProperties: false
      description: A run that goes past any of these is ended. Codex takes only `seconds`.
      properties:
        cost_usd: { type: number, minimum: 0 }
        tokens: { type: integer, format: int64, minimum: 0, description: Of every kind together. }
        seconds: { type: integer, minimum: 0, description: Paused time does not count. }
    MCPServer:
      type: object
      additionalProperties: false
      description: A command in the sandbox, with `args` and `env`; or a `url`, with `headers`, which the sandbox's rules must allow.
      properties:
        command: { type: string }
        args: { type: array, items: { type: string } }
        env: { type: object, additionalProperties: { type: string } }
        url: { type: string }
        headers: { type: object, additionalProperties: { type: string } }
    RunSpec:
      type: object
      additionalProperties: false
      required: [prompt]
      properties:
        prompt: { type: string, minLength: 1, maxLength: 100000 }
        model: { type: string }
        mcp_servers: { type: object, maxProperties: 32, additionalProperties: { $ref: "#/components/schemas/MCPServer" } }
        args: { type: array, maxItems: 256, items: { type: string }, description: More arguments for the agent's program. }
        budget: { $ref: "#/components/schemas/Budget" }
        pause_when_done: { type: boolean, description: "Pause the sandbox when the run succeeds or fails, unless another prompt is waiting." }
        new_conversation: { type: boolean }
    Spending:
      type: object
      additionalProperties: false
      description: What a run has used, as its agent reports it.
      required: [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd]
      properties:
        input_tokens: { type: integer, format: int64, description: Not counting the two cached kinds. }
        output_tokens: { type: integer, format: int64 }
        cache_read_tokens: { type: integer, format: int64 }
        cache_write_tokens: { type: integer, format: int64 }
        cost_usd: { type: number, nullable: true, description: Null until the agent names one. Codex never does. }
    Run:
      type: object
      additionalProperties: false
      required: [id, sandbox_id, agent, prompt, pause_when_done, inherited, status, message, exit_code, usage, created_at]
      properties:
        id: { type: string, format: uuid }
        sandbox_id: { type: string, format: uuid }
        agent: { type: string }
        prompt: { type: string }
        model: { type: string }
        budget: { $ref: "#/components/schemas/Budget" }
        pause_when_done: { type: boolean }
        inherited: { type: boolean, description: "It began in the sandbox that this one was forked from, under the same id." }
        continues: { type: string, format: uuid, description: The run that this one takes up. }
        continued_by: { type: string, format: uuid, description: The run that took this one up. }
        undone: { $ref: "#/components/schemas/Undoing" }
        status: { type: string, enum: [queued, running, succeeded, failed, cancelled, interrupted] }
        message: { type: string, description: "The agent's final message, up to 64 KiB." }
        exit_code: { type: integer, nullable: true }
        error: { $ref: "#/components/schemas/Failure" }
        usage: { $ref: "#/components/schemas/Spending" }
        created_at: { $ref: "#/components/schemas/Time" }
        started_at: { $ref: "#/components/schemas/Time" }
        ended_at: { $ref: "#/components/schemas/Time" }
    Undoing:
      type: object
      additionalProperties: false
      description: Set while the sandbox lacks a run's work, because of a rollback. The run's `status` still says how it ended.
      required: [at, partly]
      properties:
        at: { $ref: "#/components/schemas/Time" }
        partly: { type: boolean, description: "The snapshot was taken during the run, so its work up to then is left." }
    RunEvent:
      type: object
      additionalProperties: false
      required: [type, offset, next_offset, at]
      properties:
        type:
          type: string
          description: "`text`, `thinking`, `tool_call`, `tool_result`, `usage`, `error`, `stderr`, `other`, `gap` or `end`. More may come."
        offset: { type: integer, format: int64 }
        next_offset: { type: integer, format: int64 }
        at: { $ref: "#/components/schemas/Time" }
        text: { type: string, description: "What was said or thought, a tool's result, one line on what a tool is called with, or the final message." }
        tool: { type: string }
        call_id: { type: string, description: Pairs a result with its call. }
        input: { description: A tool's arguments. }
        is_error: { type: boolean }
        usage: { $ref: "#/components/schemas/Spending" }
        raw: { type: string, description: "The line that the agent printed. Of several events from one line, the first has it." }
        run: { $ref: "#/components/schemas/Run" }
        error: { $ref: "#/components/schemas/Failure" }

    BuildSpec:
      type: object
      additionalProperties: false
      description: |
        It needs exactly one of `from`, `from_template`, `from_snapshot`, `dockerfile` and `devcontainer`. In a rebuild it may instead have
        only `network`, and the rest stays as it is.

        `network` holds for the steps, the start command and the ready check, and sandboxes that name no `network` start with it.
        If it is left out, the template keeps the rules that it was last given, or else takes those of `from_template` or `from_snapshot`. `{}` is open.
      properties:
        from: { type: string, description: "A linux/amd64 OCI image that has `/bin/sh`, or the id of an uploaded one." }
        from_template: { type: string }
        from_snapshot: { type: string, description: "A snapshot's id. The template gets its files, but not its running processes." }
        dockerfile: { $ref: "#/components/schemas/Dockerfile" }
        devcontainer:
          type: string
          description: The path of a `devcontainer.json` in the context. The template's spec then shows what that file stands for.
        context:
          type: string
          description: |
            The digest of a tar archive, plain or gzipped, that was uploaded with `PUT /layers/{digest}`. It has the files that the build may copy:
            2 GiB and 500,000 entries at most.
        steps: { type: array, maxItems: 256, items: { $ref: "#/components/schemas/Step" } }
        agent: { $ref: "#/components/schemas/AgentSpec" }
        start_cmd: { type: string, description: "Left running in every sandbox, as the process `start`." }
        ready_cmd: { type: string, description: Tried every 2 s for 10 minutes until it exits with 0. }
        layout: { type: string, enum: [standard, superserve], description: "For the steps and the sandboxes. The default is `standard`, or the parent template's. A template that is built again keeps the one that it had." }
        use_entrypoint: { type: boolean, description: "Make the image's `ENTRYPOINT` and `CMD` the start command." }
        ports: { type: array, items: { type: integer }, description: "Published in every sandbox, with its `preview_access`." }
        network: { $ref: "#/components/schemas/Network" }
        secrets:
          type: object
          additionalProperties: { type: string }
          description: |
            A secret's name for each variable. Steps get its stand-in in that variable, and a Dockerfile as the build secret of that id.
            The template keeps neither the secret nor the stand-in.
        cache_of: { type: string, description: "Set by the server: the restricted key that gave the spec, whose builds have a cache of their own." }
    Dockerfile:
      type: object
      additionalProperties: false
      required: [text]
      properties:
        text: { type: string, description: Up to 256 KiB. }
        name: { type: string, description: "What errors call the file, by default `Dockerfile`." }
        dir: { type: string, description: "The directory of the context that `COPY` reads from, by default its top." }
        target: { type: string, description: "The stage to build, by default the last." }
        args: { type: object, additionalProperties: { type: string }, description: "Values for `ARG`." }
    Step:
      type: object
      additionalProperties: false
      description: It has exactly one field, apart from `as`. All but `run` and `copy` also set a default for the template's sandboxes.
      properties:
        as: { type: string, description: "Who runs a `run`, or owns what a `copy` brings, in place of the user so far: `USER` or `USER:GROUP`, by name or number." }
        run: { type: string, description: A script for `/bin/sh`. }
        copy:
          type: object
          additionalProperties: false
          required: [from, to]
          properties:
            from: { type: string, description: "A file, a directory or a pattern in the context. Of a directory, the content is copied." }
            to: { type: string, description: "Relative to the working directory. A directory if it ends with `/`, or if `from` is not one file." }
        env:
          type: object
          additionalProperties: false
          required: [key, value]
          properties:
            key: { type: string }
            value: { type: string, description: "`$NAME` of a variable that is set is replaced." }
        workdir: { type: string, description: "Made if need be, and relative to the last." }
        user:
          type: object
          additionalProperties: false
          required: [name]
          properties:
            name: { type: string, pattern: "^[a-z_][a-z0-9_-]{0,30}$" }
            sudo: { type: boolean }
    TemplateSpec:
      type: object
      additionalProperties: false
      description: The size is by default its parent's, or that of a sandbox with the same agent or none.
      required: [name, build_spec]
      properties:
        name: { type: string, maxLength: 128, description: "Letters, digits and `._/-`, folded to small letters. Unique in the team, and not under `emberbox/` or `superserve/`." }
        build_spec: { $ref: "#/components/schemas/BuildSpec" }
        no_cache: *noCache
        vcpu: *vcpu
        memory_mib: *memory
        disk_mib: *disk
    Template:
      type: object
      additionalProperties: false
      required: [id, team_id, name, title, owner, status, vcpu, memory_mib, disk_mib, created_at]
      properties:
        id: { type: string, format: uuid }
        team_id: { type: string, format: uuid }
        name: { type: string }
        title: { type: string, description: "Its name, or for a cached one, what it was made from." }
        owner: { type: string, enum: [team, system, cache], description: A `cache` one was built for a create that named an image or an agent. }
        status: { type: string, enum: [pending, building, ready, failed], description: Only the team's own must be `ready` before use. }
        vcpu: { type: integer }
        memory_mib: { type: integer }
        disk_mib: { type: integer }
        size_bytes: { type: integer, format: int64 }
        build_id: { type: string, format: uuid, description: Its latest build. }
        error_message: { type: string, description: Its latest build's. }
        build_spec: { $ref: "#/components/schemas/BuildSpec" }
        network: { $ref: "#/components/schemas/Network" }
        image_digest: { type: string }
        created_at: { $ref: "#/components/schemas/Time" }
        built_at: { $ref: "#/components/schemas/Time" }
        stored: { type: boolean, description: "In a fleet, true once the object store has it. Absent until then." }
    Build:
      type: object
      additionalProperties: false
      required: [id, template_id, status, build_spec_hash, created_at]
      properties:
        id: { type: string, format: uuid }
        template_id: { type: string, format: uuid }
        status: &buildStatus { type: string, enum: [pending, building, snapshotting, ready, failed, cancelled] }
        build_spec_hash: { type: string }
        error_message:
          type: string
          description: |
            `<code>: <detail>`, with `bad_reference`, `image_pull_failed`, `unsupported_platform`, `image_unsafe`, `image_too_large`,
            `step_failed`, `boot_failed`, `start_cmd_failed`, `ready_cmd_failed`, `snapshot_failed`, `capacity_unavailable`,
            `build_timed_out`, `infrastructure_failed`, `build_failed` or `cancelled`.
        created_at: { $ref: "#/components/schemas/Time" }
        started_at: { $ref: "#/components/schemas/Time" }
        finalized_at: { $ref: "#/components/schemas/Time" }
    BuildOutput:
      type: object
      additionalProperties: false
      required: [timestamp, stream, text]
      properties:
        timestamp: { $ref: "#/components/schemas/Time" }
        stream: { type: string, enum: [stdout, stderr, system] }
        text: { type: string, description: With its own line ends. }
        finished: { type: boolean, description: Only in the last. }
        status: *buildStatus

    Event:
      type: object
      additionalProperties: false
      required: [id, category, action, cause, status, sandbox_id, sandbox_name, actor_id, metadata, error, created_at]
      properties:
        id: { type: integer, format: int64 }
        category: { type: string, enum: [sandbox, template, network, secret, team, access] }
        action:
          type: string
          description: |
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
        cause:
          type: string
          description: |
            `request`, `timeout`, `deadline`, `idle_timeout`, `auto_delete`, `max_lifetime`, `checkpoint`, `expiry`, `drain`, `host_disk_full`,
            `crash`, `server_start`, `preview`, `run_done`, `try_done`, `guest`, `node_lost` or `host`. More may come.
        status: { type: string, enum: [success, error] }
        sandbox_id: { type: string, format: uuid, nullable: true }
        sandbox_name: { type: string, nullable: true }
        actor_id: { type: string, nullable: true, description: The id of the API key or the user that asked. }
        actor_name: { type: string, nullable: true, description: "The user's email, or the key's name." }
        metadata: { type: object, additionalProperties: { type: string } }
        error: { type: string, nullable: true }
        created_at: { $ref: "#/components/schemas/Time" }
        template_id: { type: string, nullable: true }
        secret_id: { type: string, nullable: true }
        secret_name: { type: string, nullable: true }
        duration_ms: { type: integer, nullable: true }

    WebhookSpec:
      type: object
      additionalProperties: false
      required: [name, url]
      properties:
        name: { type: string, minLength: 1, maxLength: 64 }
        url: { type: string, maxLength: 2048, description: "It begins with `https://` or `http://`. It is stored encrypted, and never shown again." }
        events:
          type: array
          items: { type: string }
          description: |
            Types of event, or `all`. Without any: `sandbox.run_ended`, `sandbox.try_ended`, `template.build_ended`,
            `sandbox.crashed` and `sandbox.guest_unresponsive`.
        format: { type: string, enum: [standard, slack], description: "Without it, `slack` for a URL of Slack's, and otherwise `standard`." }

    Webhook:
      type: object
      additionalProperties: false
      required: [id, name, origin, format, events, disabled, created_at]
      properties:
        id: { type: string, format: uuid }
        name: { type: string }
        origin: { type: string, description: "The URL's scheme, host and port." }
        format: { type: string, enum: [standard, slack] }
        events: { type: array, items: { type: string } }
        disabled: { type: boolean, description: "The receiver has answered 410, and gets no events until it takes a test." }
        created_at: { $ref: "#/components/schemas/Time" }
        latest_delivery: { $ref: "#/components/schemas/Delivery" }
        secret: { type: string, description: "The signing secret, only in the answer that adds the webhook." }

    Delivery:
      type: object
      additionalProperties: false
      required: [id, webhook_id, type, event, status, attempts]
      properties:
        id: { type: string, format: uuid, description: The `webhook-id` of its requests. }
        webhook_id: { type: string, format: uuid }
        type: { type: string }
        event: { $ref: "#/components/schemas/Event" }
        status: { type: string, enum: [pending, delivered, failed] }
        attempts: { type: integer }
        last_attempt_at: { $ref: "#/components/schemas/Time" }
        next_attempt_at: { $ref: "#/components/schemas/Time" }
        response_status: { type: integer, description: "The HTTP status of the last attempt, if it was answered." }
        error: { type: string, description: "Why the last attempt failed, if it did." }

    WebhookPayload:
      type: object
      additionalProperties: false
      required: [type, timestamp, data]
      properties:
        type: { type: string, description: "The event's category and action, such as `sandbox.run_ended`." }
        timestamp: { $ref: "#/components/schemas/Time" }
        data: { $ref: "#/components/schemas/WebhookEvent" }

    WebhookEvent:
      type: object
      additionalProperties: false
      required: [team_id, action, cause, metadata]
      properties:
        id: { type: integer, format: int64, description: The event's id. A test has none. }
        team_id: { type: string }
        action: { type: string }
        cause: { type: string }
        sandbox_id: { type: string, format: uuid }
        sandbox_name: { type: string }
        actor_id: { type: string }
        actor_name: { type: string }
        metadata: { type: object, additionalProperties: { type: string } }
        error: { type: string }
        dashboard_url: { type: string, description: The dashboard's page about it. }

    Node:
      type: object
      additionalProperties: false
      required: [id, name, status, address, version, kind, seen_at, running, paused, unstored, encryption, unencrypted, cpus, memory_bytes, memory_available_bytes, disk_bytes, disk_available_bytes]
      properties:
        id: { type: string, format: uuid }
        name: { type: string }
        status: { type: string, description: "`ready`, `draining`, `down` or `lost`. More may come." }
        address: { type: string, description: Where the other nodes reach it. }
        version: { type: string }
        kind: { type: string, description: Its driver and CPU. Saved memory moves between nodes of one kind. }
        seen_at: { $ref: "#/components/schemas/Time" }
        running: { type: integer, description: "Its sandboxes that run, or should." }
        paused: { type: integer }
        unstored: { type: integer, description: "Its paused sandboxes, snapshots and templates that the object store does not have yet." }
        encryption: { type: string, description: "`on`, `needs_upgrade`, or `waiting` for the nodes that do. More may come." }
        unencrypted: { type: integer, description: "Its unencrypted uploads that the object store still has." }
        cpus: { type: integer }
        memory_bytes: { type: integer, format: int64 }
        memory_available_bytes: { type: integer, format: int64 }
        disk_bytes: { type: integer, format: int64 }
        disk_available_bytes: { type: integer, format: int64 }
        object_store_error: { type: string, description: Why it cannot use the object store. }
    Network:
      type: object
      additionalProperties: false
      description: |
        With no rules, all that is public is open. Allow beats deny, and once anything is allowed, all else is refused.
        Rules read back as they were given, but trimmed, and with `/32` after a bare address.
      properties:
        allow_out:
          type: array
          nullable: true
          maxItems: 1000
          items: { type: string, maxLength: 2048 }
          description: |
            IPv4 addresses and ranges, host names, `*.suffix`, `[METHODS ]https://host[:port][/path]`, `[METHODS ]github:owner/repo` and `tcp://host[:port]`.
            Web requests to an allowed name are checked and logged. `tcp://` leaves TLS unread, for clients that pin certificates or present their own.
            A new rule that can match nothing, such as `*` or `npm`, is refused.
        deny_out: { type: array, nullable: true, maxItems: 1000, items: { type: string }, description: IPv4 addresses and ranges. }

    Port:
      type: object
      additionalProperties: false
      required: [port, access, token_version, wake, url]
      properties:
        port: { type: integer }
        access: *access
        token_version: { type: integer, description: "It rises with each rotation, change of access and new publishing." }
        wake: *wake
        url: { type: string }

    Verdict: { type: string, enum: [allowed, blocked, failed] }
    NetworkEvent:
      type: object
      additionalProperties: false
      required: [id, ts, sandbox_id, kind, verdict]
      properties:
        id: { type: integer, format: int64 }
        ts: { $ref: "#/components/schemas/Time" }
        sandbox_id: { type: string, format: uuid }
        sandbox_name: { type: string, description: In a secret's audit. }
        kind: { type: string, enum: [lookup, connection, request] }
        host: { type: string }
        verdict: { $ref: "#/components/schemas/Verdict" }
        match_rule: { type: string, description: "`domain`, `url`, `cidr`, `default`, `implicit-deny`, `internal-ip`, `name-mismatch` or `limit`." }
        rule: { type: string, description: The text of the rule that decided. }
        error_code:
          type: string
          description: |
            `egress_blocked`, `host_mismatch`, `too_many_requests`, `cancelled`, `upstream_unreachable`, `response_unreadable`, `credential_host_mismatch`,
            `credential_revoked`, `credential_minting_refused`, `signature_unsupported`, `body_too_large`, `no_such_name`, `resolver_failed`,
            `certificate_rejected` or `not_http`.
        hint: { type: string, description: "Why an allowed host could not be used, and the `tcp://` rule that would cure it. Or that the gateway sent the request itself." }
        dropped: { type: integer, description: How many rows after this one came too fast to be kept. }
        record_type: { type: string, description: Of a lookup. }
        dst_ip: { type: string }
        dst_port: { type: integer }
        bytes_sent: { type: integer, format: int64 }
        bytes_recv: { type: integer, format: int64 }
        method: { type: string }
        path: { type: string, description: "Without the query, and cut at 512 bytes." }
        status: { type: integer, description: What the guest got. }
        upstream_status: { type: integer }
        latency_ms: { type: integer, description: Until the answer began. }
        secret_id: { type: string, format: uuid }

    Hosts:
      type: array
      minItems: 1
      maxItems: 16
      items: { type: string }
      description: Names with a dot and no port. `*.` spans one label; for AWS, any number.
    Auth:
      type: object
      additionalProperties: false
      description: How a key is sent. It has a `type`, or else `per_host`; an `auth_config` leaves the type out.
      properties:
        type: &ruleType { type: string, enum: [bearer, basic, api-key, custom] }
        username: &username { type: string, description: "For `basic`. The default is the guest's own, else `x`." }
        header: &header { type: string, description: For `api-key`. }
        prefix: &prefix { type: string, description: For `api-key`. }
        headers: &headers
          type: object
          maxProperties: 8
          additionalProperties: { type: string }
          description: For `custom`. Each holds `{{ value }}`.
        per_host:
          type: array
          maxItems: 16
          items:
            type: object
            additionalProperties: false
            required: [hosts, type]
            properties: { hosts: *hosts, type: *ruleType, username: *username, header: *header, prefix: *prefix, headers: *headers }
        aws:
          type: object
          readOnly: true
          description: Requests are signed again. The `auth_type` is then `custom`.
          properties:
            has_access_key_id: { type: boolean }
            allow_new_credentials: { type: boolean }
    Endpoint:
      type: object
      additionalProperties: false
      description: A model endpoint, which an agent that has the secret calls in place of its provider. Give `url`, or for Amazon Bedrock, `region`.
      properties:
        type:
          type: string
          enum: [gateway, anthropic, openai, azure, bedrock]
          description: Azure's and Bedrock's are known by their URLs. The default is `gateway`, which has both Anthropic's API and OpenAI's.
        url: { type: string, maxLength: 1024, description: "Over `http://`, a key goes only to addresses that the operator has opened." }
        region: { type: string, description: "Bedrock's. With an `access_key_id` requests are signed; without one, the value is a Bedrock API key." }
        model: { type: string, maxLength: 256, description: For runs and agents that name none. }
        no_key: { type: boolean, description: "The server wants no key, and `value` is empty." }
    SecretValue:
      type: object
      required: [value]
      properties:
        value: { type: string, maxLength: 8192, description: "One line, empty only for an endpoint with `no_key`. Spaces around it are dropped." }
        access_key_id: { type: string, description: "For AWS. Without one, requests are signed with their own." }
        session_token: { type: string, description: For AWS. }
    Credential:
      allOf:
        - $ref: "#/components/schemas/SecretValue"
        - type: object
          description: Give `provider`, `endpoint`, or `hosts` and perhaps `auth`, whose default is `bearer`. A well-known name implies its provider.
          properties:
            provider: { type: string, description: "With `hosts`, those replace its own." }
            hosts: *hosts
            auth: *auth
            endpoint: { $ref: "#/components/schemas/Endpoint" }
            allow_new_credentials: { type: boolean, description: "For AWS: permit the calls, such as STS's, that return real credentials." }
    Secret:
      type: object
      additionalProperties: false
      required: [id, name, auth_type, auth_config, hosts, created_at, updated_at]
      properties:
        id: { type: string, format: uuid }
        name: { type: string }
        auth_type: *authType
        auth_config: *auth
        default: *isDefault
        provider_shortcut: { type: string }
        endpoint: { $ref: "#/components/schemas/Endpoint" }
        hosts: *hosts
        created_at: { $ref: "#/components/schemas/Time" }
        updated_at: { $ref: "#/components/schemas/Time" }
        last_used_at: { $ref: "#/components/schemas/Time" }
        revoked_at: { $ref: "#/components/schemas/Time" }
    Binding:
      type: object
      additionalProperties: false
      required: [env_key, secret_name, secret_id, revoked]
      properties:
        env_key: { type: string }
        secret_name: { type: string }
        secret_id: { type: string, format: uuid }
        revoked: { type: boolean }
        inline: { type: boolean, description: "It came in `credentials`, and is not in the vault's list." }

    Entry:
      type: object
      additionalProperties: false
      description: A link is described as what it leads to.
      required: [name, is_dir, size, modified_unix, mode]
      properties:
        name: { type: string }
        name_base64: { type: string, format: byte, description: "The exact name, where it is not UTF-8." }
        is_dir: { type: boolean }
        size: { type: integer, format: int64 }
        modified_unix: { type: integer, format: int64 }
        mode: { type: string, pattern: "^[0-7]{4}$" }
        symlink_target: { type: string }

    FileEvent:
      type: object
      additionalProperties: false
      required: [type, path, is_dir]
      properties:
        type:
          type: string
          enum: [create, write, remove, rename, chmod]
          description: A move is a `rename` of the old path and a `create` of the new one. `chmod` is any change of mode, owner, times or attributes.
        path: { type: string, description: Within the watched directory. }
        path_base64: { type: string, format: byte, description: "The exact path, where it is not UTF-8." }
        is_dir: { type: boolean }

    Listing:
      type: object
      additionalProperties: false
      required: [entries, truncated]
      properties:
        entries: { type: array, maxItems: 10000, items: { $ref: "#/components/schemas/Entry" } }
        truncated: { type: boolean }
