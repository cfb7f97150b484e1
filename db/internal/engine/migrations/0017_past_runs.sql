-- The conversation that a sandbox inherited, or that led to a snapshot, as JSON. The subject is either's id.
CREATE TABLE pasts (
    subject TEXT PRIMARY KEY,
    body    TEXT NOT NULL
);

-- Whether a rollback has undone a run. Its body says when.
ALTER TABLE runs ADD COLUMN undone BOOLEAN NOT NULL DEFAULT FALSE;
