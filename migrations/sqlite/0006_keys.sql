-- On PostgreSQL, a digest of the secrets.key that the lab's relays share.
ALTER TABLE lab ADD COLUMN secrets_key TEXT;
