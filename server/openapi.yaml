openapi: 3.0.3
info:
  title: Emberbox API
  version: "1"
  license: { name: Apache-2.0, url: "https://www.apache.org/licenses/LICENSE-2.0" }
  description: |
    MicroVM sandboxes that can be paused, snapshotted and forked. The API is Superserve's, with additions.

    The control plane (`/sandboxes`, `/snapshots`) takes an API key. The data plane (`/exec`, `/files`)
    takes one sandbox's access token, and never wakes it. Unknown fields in a body are refused.
servers:
  - url: /
security:
  - apiKey: []
tags:
  - { name: sandboxes, description: The life of a sandbox. }
  - { name: snapshots, description: Kept moments of a sandbox. }
  - { name: commands, description: Running programs in a sandbox. }
  - { name: files, description: Reading and writing a sandbox's files. }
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
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [status, version, driver]
                properties:
                  status: { type: string, enum: [ok] }
                  version: { type: string }
                  driver: { type: string, enum: [firecracker, qemu] }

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

  /sandboxes:
    post:
      operationId: createSandbox
      tags: [sandboxes]
      summary: Create a sandbox
      description: |
        The first sandbox of each size waits for a boot, for as long as the caller does. A caller who
        gives up leaves no sandbox behind.
      parameters:
        - name: Prefer
          in: header
          description: With `respond-async`, a create that needs a boot answers 202 at once.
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
        "404": *error
        "409": *error
        "413": *error
        "503": *error
    get:
      operationId: listSandboxes
      tags: [sandboxes]
      summary: List sandboxes
      description: Each `metadata.<key>=<value>` in the query keeps only the sandboxes that have that pair.
      parameters:
        - name: status
          in: query
          description: Statuses, repeated or with commas between.
          schema: { type: string }
        - { name: q, in: query, description: "Part of the name, in any letter case.", schema: { type: string } }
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
      tags: [sandboxes]
      summary: Get a sandbox, without waking it
      responses:
        "200": { description: The sandbox., content: *sandbox }
        "401": *error
        "404": *error
    patch:
      operationId: updateSandbox
      tags: [sandboxes]
      summary: Rename a sandbox, or replace its metadata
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
                timeout_seconds: &unsupported { $ref: "#/components/schemas/Unsupported" }
                auto_delete_seconds: *unsupported
                network: *unsupported
                preview_access: *unsupported
      responses:
        "204": { description: Changed. }
        "400": *error
        "401": *error
        "404": *error
    delete:
      operationId: deleteSandbox
      tags: [sandboxes]
      summary: Delete a sandbox, in any status
      description: It waits for a change in progress. The sandbox's snapshots and forks stay.
      responses:
        "204": { description: Deleted. }
        "400": *error
        "401": *error
        "404": *error

  /sandboxes/{id}/pause:
    parameters: *id
    post:
      operationId: pauseSandbox
      tags: [sandboxes]
      summary: Save an active sandbox, and end its VM
      responses:
        "204": { description: "Paused, with its memory and disk synced." }
        "400": *error
        "401": *error
        "404": *error
        "409": *error

  /sandboxes/{id}/resume:
    parameters: *id
    post:
      operationId: resumeSandbox
      tags: [sandboxes]
      summary: Run a paused sandbox on from where it was
      description: It waits up to 15 s for a pause in progress, and then answers 409 `sandbox_pausing`.
      responses: &woken
        "200": { description: "The sandbox, active.", content: *sandbox }
        "400": *error
        "401": *error
        "404": *error
        "409": *error
        "503": *error

  /sandboxes/{id}/activate:
    parameters: *id
    post:
      operationId: activateSandbox
      tags: [sandboxes]
      summary: Resume a sandbox, unless it is active already
      responses: *woken

  /sandboxes/{id}/fork:
    parameters: *id
    post:
      operationId: forkSandbox
      tags: [sandboxes]
      summary: Copy an active or paused sandbox as it is now
      description: The copies have its size, environment and running processes, but not its metadata or key.
      requestBody: &fork
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                count: { type: integer, minimum: 1, maximum: 100, default: 1 }
      responses: &forks
        "201": { description: "All the copies, active. After an error there are none.", content: *sandboxes }
        "400": *error
        "401": *error
        "404": *error
        "409": *error
        "503": *error

  /sandboxes/{id}/files:
    parameters: *id
    get:
      operationId: listSandboxFiles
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
        "404": *error
        "409": *error
        "503": *error

  /sandboxes/{id}/snapshot:
    parameters: *id
    post:
      operationId: takeSnapshot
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
      responses:
        "200":
          description: The snapshot that this sandbox took with the same `idempotency_key`.
          content: &snapshot
            application/json:
              schema: { $ref: "#/components/schemas/Snapshot" }
        "201": { description: "A new snapshot, ready and synced.", content: *snapshot }
        "400": *error
        "401": *error
        "404": *error
        "409": *error
        "410": *error
        "503": *error

  /sandboxes/{id}/snapshots:
    parameters: *id
    get:
      operationId: listSandboxSnapshots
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

  /snapshots:
    get:
      operationId: listSnapshots
      tags: [snapshots]
      summary: List the team's snapshots
      parameters: *page
      responses: *snapshots

  /snapshots/{id}:
    parameters: *id
    get:
      operationId: getSnapshot
      tags: [snapshots]
      summary: Get a snapshot
      responses:
        "200": { description: The snapshot., content: *snapshot }
        "401": *error
        "404": *error
    patch:
      operationId: renameSnapshot
      tags: [snapshots]
      summary: Rename a snapshot
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: { $ref: "#/components/schemas/Name" }
      responses:
        "200": { description: The snapshot., content: *snapshot }
        "400": *error
        "401": *error
        "404": *error
    delete:
      operationId: deleteSnapshot
      tags: [snapshots]
      summary: Delete a snapshot; its forks stay
      responses:
        "204": { description: Deleted. }
        "400": *error
        "401": *error
        "404": *error

  /snapshots/{id}/fork:
    parameters: *id
    post:
      operationId: forkSnapshot
      tags: [snapshots]
      summary: Make sandboxes from a snapshot
      requestBody: *fork
      responses: *forks

  /exec:
    parameters: &named
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: exec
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
        "503": *error

  /exec/connect:
    parameters: *named
    get:
      operationId: execConnect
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
        "503": *error

  /files:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - name: path
        in: query
        required: true
        description: An absolute path, without `..`. Any bytes may be percent-encoded.
        schema: { type: string }
    get:
      operationId: readFile
      tags: [files]
      summary: Read a file, or list or zip a directory
      security: *token
      parameters:
        - name: format
          in: query
          description: |
            `json` lists a directory, and `stat` describes anything. `zip` archives a directory of up to
            100,000 entries and 2 GiB, without its links and special files, and is ignored for a file.
          schema: { type: string, enum: [raw, json, stat, zip], default: raw }
        - { name: Range, in: header, description: One range of a file's bytes., schema: { type: string } }
      responses:
        "200":
          description: The file, the archive, the listing or the entry.
          content:
            application/octet-stream: {}
            application/zip: {}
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
      tags: [files]
      summary: Write a file, whole or not at all
      description: It makes the parents, writes through a link, keeps an old file's owner, and answers once the file is on disk.
      security: *token
      parameters:
        - name: mode
          in: query
          description: Octal. The default is the old file's, else `0644`.
          schema: { type: string }
      requestBody:
        description: Up to 4 GiB.
        content:
          application/octet-stream: {}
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
      tags: [files]
      summary: Remove a file, a link or a directory
      security: *token
      parameters:
        - { name: recursive, in: query, description: Remove a directory that is not empty., schema: { type: boolean, default: false } }
      responses:
        "204": { description: Removed. }
        "400": *error
        "401": *badToken
        "404": *error
        "409": *error
        "500": *error
        "503": *error

components:
  securitySchemes:
    apiKey: { type: apiKey, in: header, name: X-API-Key, description: A team's key. }
    accessToken:
      type: apiKey
      in: header
      name: X-Access-Token
      description: A sandbox's `access_token`. It names the sandbox, and is good for as long as the key that it was issued to.

  parameters:
    id: { name: id, in: path, required: true, description: "A UUID, or `sb-<region>-<uuid>`.", schema: { type: string } }
    sandbox:
      name: X-Superserve-Sandbox-Id
      in: header
      description: If given, here or in a host name `boxd-<id>.…`, it must be the token's sandbox.
      schema: { type: string }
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
        | 400 | `unsupported` | A Superserve feature that this version lacks. |
        | 401 | `unauthorized` | The API key is missing or wrong. |
        | 404 | `not_found` | Unknown, deleted, or another team's. |
        | 404 | `sandbox_route_stale` | The token's sandbox is deleted. Nothing was run. |
        | 405 | `method_not_allowed` | The path takes other methods. |
        | 409 | `conflict` | The sandbox or file is not in the state that the call needs. |
        | 409 | `sandbox_pausing` | Try again in a second. |
        | 409 | `sandbox_interrupted` | A pause, delete, crash or server stop cut the call short. It may have run: do not resend it blindly. |
        | 410 | `gone` | The idempotency key's snapshot is deleted. |
        | 413 | `too_large` | The message names the limit. |
        | 500 | `exec_failed`, `sandbox_filesystem_error` | The guest failed. |
        | 500 | `internal_error` | The server failed, and logged why. |
        | 503 | `capacity_unavailable` | The host lacks memory or disk. Nothing was started. |
        | 503 | `sandbox_unavailable` | The sandbox is not running. Nothing was run: activate it and resend. |
        | 507 | `sandbox_storage_full` | The sandbox's disk is full. |
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [error]
            properties:
              error:
                type: object
                additionalProperties: false
                required: [code, message]
                properties:
                  code: { type: string }
                  message: { type: string, minLength: 1 }
                  errno: { type: string, description: "The guest's system error, such as `EIO`." }

  schemas:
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
    Unsupported:
      description: Not in this version. Any value but null or an empty one answers 400 `unsupported`.

    SandboxSpec:
      type: object
      additionalProperties: false
      properties:
        name: { $ref: "#/components/schemas/Name" }
        key:
          type: string
          minLength: 1
          maxLength: 255
          description: Get or create. If a sandbox of the team has exactly this key, it is returned instead.
        from_template: { type: string, default: emberbox/base, description: "`superserve/base` names the same one." }
        from_snapshot: { type: string, description: "A snapshot's id. The sandbox has its size, and `env_vars` is laid over its environment." }
        vcpu: { type: integer, minimum: 1, maximum: 32, default: 1 }
        memory_mib: { type: integer, minimum: 256, maximum: 131072, default: 1024 }
        disk_mib: { type: integer, minimum: 1024, maximum: 131072, default: 4096 }
        metadata: { $ref: "#/components/schemas/Metadata" }
        env_vars:
          type: object
          maxProperties: 64
          additionalProperties: { type: string }
          description: For every command. Names of 256 bytes, values of 8,192, and 65,536 in all.
        timeout_seconds: *unsupported
        auto_delete_seconds: *unsupported
        secrets: *unsupported
        network: *unsupported
        preview_access: *unsupported

    Sandbox:
      type: object
      additionalProperties: false
      required: [id, name, status, vcpu_count, memory_mib, disk_mib, metadata, preview_access, created_at, disk_boots]
      properties:
        id: { type: string, format: uuid }
        name: { type: string }
        status: { type: string, enum: [starting, active, pausing, paused, resuming, failed] }
        vcpu_count: { type: integer }
        memory_mib: { type: integer }
        disk_mib: { type: integer }
        metadata: { $ref: "#/components/schemas/Metadata" }
        preview_access: { type: string, enum: [public, private], description: No port can be published in this version. }
        created_at: { $ref: "#/components/schemas/Time" }
        key: { type: string }
        parent_id: { type: string, format: uuid, description: "The sandbox that it was forked from, directly or through a snapshot." }
        source_snapshot_id: { type: string, format: uuid }
        disk_boots: { type: integer, description: How often it has lost its memory and booted from its disk. }
        progress: { type: string, description: What a `starting` sandbox is waiting for. }
        last_error: { type: string, description: "Why it failed, last lost its memory, or was last paused unasked." }
        access_token: { type: string, description: For the data plane. Lists leave it out. }

    Snapshot:
      type: object
      additionalProperties: false
      required: [id, sandbox_id, template_id, kind, status, name, size_bytes, resources, created_at, ready_at]
      properties:
        id: { type: string, format: uuid }
        sandbox_id: { type: string, format: uuid }
        template_id: { type: string, nullable: true }
        kind: { type: string, enum: [mem+fs] }
        status: { type: string, enum: [ready] }
        name: { type: string, nullable: true }
        size_bytes: { type: integer, format: int64, description: "Its memory and disk, counting the blocks that it shares with others." }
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

    Exec:
      type: object
      additionalProperties: false
      required: [command]
      properties:
        command: { type: string, maxLength: 131071, description: "A line for `/bin/sh -c`; or with `args`, the program." }
        args: { type: array, items: { type: string, maxLength: 131071 } }
        env: { type: object, maxProperties: 1024, additionalProperties: { type: string }, description: Laid over the sandbox's. }
        working_dir: { type: string, description: "The default is the user's home, which for root is `/home/user`." }
        timeout_s: { type: number, minimum: 0, maximum: 31622400, description: "Absent or 0 gives 30 over HTTP, and none over a WebSocket. Paused time does not count." }
        user: { type: string, description: "`name`, `uid`, `name:group` or `uid:gid`. The default is root." }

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

    Listing:
      type: object
      additionalProperties: false
      required: [entries, truncated]
      properties:
        entries: { type: array, maxItems: 10000, items: { $ref: "#/components/schemas/Entry" } }
        truncated: { type: boolean }
