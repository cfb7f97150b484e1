-- The model endpoint that a secret is the key to, as JSON. It is NULL for every other secret.
ALTER TABLE secrets ADD COLUMN endpoint TEXT;
