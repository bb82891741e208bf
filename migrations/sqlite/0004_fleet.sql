-- The name under which the lab marks its blob storage. It has at most one row.
CREATE TABLE lab (
    id TEXT PRIMARY KEY
);

-- The relays that are alive.
CREATE TABLE relays (
    id        BIGINT PRIMARY KEY,
    address   TEXT NOT NULL,
    keys      TEXT NOT NULL, -- a digest of those that all relays must share
    peer      TEXT,          -- how others hand requests to it
    heartbeat BIGINT NOT NULL
);

-- Who has a request open on which relay, or has just had one.
CREATE TABLE visits (
    kind     BIGINT NOT NULL, -- 0 a device, 1 the keeper of a device's page, 2 a run's watcher
    id       BIGINT NOT NULL,
    relay_id BIGINT NOT NULL,
    PRIMARY KEY (kind, id, relay_id)
) WITHOUT ROWID;
ALTER TABLE devices ADD COLUMN hung_up BIGINT NOT NULL DEFAULT 0; -- how its last visit ended
CREATE INDEX temporary_devices ON devices (id) WHERE temporary_for IS NOT NULL;

-- Each device's tags and true facts.
CREATE TABLE device_words (
    word      TEXT NOT NULL,
    device_id BIGINT NOT NULL REFERENCES devices (id) ON DELETE CASCADE,
    PRIMARY KEY (word, device_id)
) WITHOUT ROWID;
CREATE INDEX words_by_device ON device_words (device_id);

ALTER TABLE jobs ADD COLUMN host BIGINT;                        -- the relay that has its test servers or OTA session
ALTER TABLE jobs ADD COLUMN restored BIGINT NOT NULL DEFAULT 0; -- it was open when a backup was taken

-- The ends of runs that are owed to the webhook.
CREATE TABLE deliveries (
    run_id   BIGINT PRIMARY KEY,
    due      BIGINT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX deliveries_by_time ON deliveries (due, run_id);

-- Every blob that may exist.
CREATE TABLE blobs (
    shelf   TEXT NOT NULL,
    digest  TEXT NOT NULL,
    written BIGINT NOT NULL, -- when its last upload began
    doomed  BIGINT,          -- when a relay set about deleting it
    PRIMARY KEY (shelf, digest)
) WITHOUT ROWID;

-- Runs that retention has deleted, and whose rows in other tables have yet to go.
CREATE TABLE deleted_runs (
    id BIGINT PRIMARY KEY
);
CREATE INDEX runs_by_end ON runs (finished) WHERE finished IS NOT NULL;
CREATE INDEX runs_by_bundle ON runs (bundle);
CREATE INDEX labels_by_run ON run_labels (run_id);
CREATE INDEX jobs_by_run ON jobs (run_id, closed);
CREATE INDEX prompts_by_run ON prompts (run_id);
CREATE INDEX artifacts_by_digest ON artifacts (digest);
