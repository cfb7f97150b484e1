-- A deleted team keeps its row, because its history and its deleted sandboxes refer to it.
ALTER TABLE teams ADD COLUMN deleted BIGINT NOT NULL DEFAULT 0;

-- Each node's latest survey of its store.
CREATE TABLE space_surveys (
    node       TEXT PRIMARY KEY,
    last_event BIGINT NOT NULL, -- the newest event when it began
    measured   BIGINT NOT NULL
);

-- For a team, the bytes that it takes on a node. For a sandbox or a snapshot, the bytes that deleting it would free there.
CREATE TABLE space_figures (
    subject TEXT NOT NULL,
    node    TEXT NOT NULL,
    bytes   BIGINT NOT NULL,
    PRIMARY KEY (subject, node)
);
