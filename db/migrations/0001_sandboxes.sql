-- Times are microseconds since the Unix epoch. Maps are JSON text.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE teams (
    id      TEXT PRIMARY KEY,
    name    TEXT NOT NULL,
    created BIGINT NOT NULL
);

CREATE TABLE api_keys (
    id      TEXT PRIMARY KEY,
    team_id TEXT NOT NULL REFERENCES teams (id),
    name    TEXT NOT NULL,
    hash    TEXT NOT NULL UNIQUE,
    created BIGINT NOT NULL
);

CREATE TABLE sandboxes (
    id                 TEXT PRIMARY KEY,
    team_id            TEXT NOT NULL REFERENCES teams (id),
    name               TEXT NOT NULL,
    folded_name        TEXT NOT NULL,
    create_key         TEXT NOT NULL,
    status             TEXT NOT NULL,
    vcpu               INTEGER NOT NULL,
    memory_mib         INTEGER NOT NULL,
    disk_mib           INTEGER NOT NULL,
    metadata           TEXT,
    env                TEXT,
    node               TEXT NOT NULL,
    epoch              BIGINT NOT NULL,
    parent_id          TEXT NOT NULL,
    source_snapshot_id TEXT NOT NULL,
    has_pause_image    BOOLEAN NOT NULL,
    disk_boots         INTEGER NOT NULL,
    last_error         TEXT NOT NULL,
    created            BIGINT NOT NULL
);
CREATE INDEX sandboxes_by_team ON sandboxes (team_id, created) WHERE status <> 'deleted';
CREATE UNIQUE INDEX sandboxes_by_key ON sandboxes (team_id, create_key)
    WHERE create_key <> '' AND status <> 'deleted' AND status <> 'failed';

-- The metadata again, a row for each pair, to filter by.
CREATE TABLE labels (
    sandbox_id TEXT NOT NULL REFERENCES sandboxes (id),
    name       TEXT NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (sandbox_id, name)
);

CREATE TABLE snapshots (
    id              TEXT PRIMARY KEY,
    team_id         TEXT NOT NULL REFERENCES teams (id),
    sandbox_id      TEXT NOT NULL REFERENCES sandboxes (id),
    name            TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    status          TEXT NOT NULL,
    vcpu            INTEGER NOT NULL,
    memory_mib      INTEGER NOT NULL,
    disk_mib        INTEGER NOT NULL,
    env             TEXT,
    bytes           BIGINT NOT NULL,
    created         BIGINT NOT NULL,
    ready           BIGINT NOT NULL
);
CREATE INDEX snapshots_by_sandbox ON snapshots (sandbox_id, created);
CREATE UNIQUE INDEX snapshots_by_key ON snapshots (sandbox_id, idempotency_key) WHERE idempotency_key <> '';
