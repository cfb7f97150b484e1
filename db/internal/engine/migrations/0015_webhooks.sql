-- A webhook's URL and signing secret are in sealed_values.
CREATE TABLE webhooks (
    id       TEXT PRIMARY KEY,
    team_id  TEXT NOT NULL REFERENCES teams (id),
    name     TEXT NOT NULL,
    origin   TEXT NOT NULL,
    format   TEXT NOT NULL,
    events   TEXT NOT NULL,
    disabled BOOLEAN NOT NULL,
    created  BIGINT NOT NULL
);
CREATE UNIQUE INDEX webhooks_by_name ON webhooks (team_id, LOWER(name));

-- A delivery has its own copy of the event, because a history forgets old events.
CREATE TABLE deliveries (
    id              TEXT PRIMARY KEY,
    webhook_id      TEXT NOT NULL REFERENCES webhooks (id),
    event_id        BIGINT NOT NULL,
    event           TEXT NOT NULL,
    status          TEXT NOT NULL,
    attempts        INTEGER NOT NULL,
    last_attempt    BIGINT NOT NULL,
    due             BIGINT NOT NULL, -- zero unless it is pending
    response_status INTEGER NOT NULL,
    error           TEXT NOT NULL,
    created         BIGINT NOT NULL
);
CREATE INDEX deliveries_by_webhook ON deliveries (webhook_id, created, event_id);
CREATE INDEX deliveries_due ON deliveries (webhook_id, due, event_id) WHERE due > 0;

-- The tries whose end is not in the history yet.
CREATE TABLE open_tries (
    id      TEXT PRIMARY KEY,
    team_id TEXT NOT NULL REFERENCES teams (id)
);
