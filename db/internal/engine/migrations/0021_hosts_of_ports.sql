-- The Host header that a port's visitors are given. Empty means localhost.
ALTER TABLE ports ADD COLUMN host TEXT NOT NULL DEFAULT '';
