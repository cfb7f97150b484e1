-- How a secret's stand-ins begin. That depends on its sealed value, so the server fills it in when it starts.
ALTER TABLE secrets ADD COLUMN prefix TEXT NOT NULL DEFAULT '';

-- The mode, live or test, of a key that was unbound from a variable of a sandbox or a snapshot.
CREATE TABLE past_modes (
    owner_id TEXT NOT NULL,
    env_key  TEXT NOT NULL,
    mode     TEXT NOT NULL,
    PRIMARY KEY (owner_id, env_key)
);
