-- The values that keys once had, so that the audit log can say whose key a refused call brought.
CREATE TABLE ended_keys (
    hash    TEXT PRIMARY KEY,
    id      TEXT NOT NULL, -- the key's, which a rotated key still has
    team_id TEXT NOT NULL REFERENCES teams (id) ON DELETE CASCADE,
    name    TEXT NOT NULL,
    reason  TEXT NOT NULL
);
CREATE INDEX ended_keys_by_id ON ended_keys (id);

CREATE INDEX events_of_access ON events (team_id, actor_id, action, id) WHERE category = 'access';
