-- The same tables as for SQLite, whose file describes them.

CREATE TABLE lab (
    id TEXT PRIMARY KEY
);

CREATE TABLE relays (
    id        BIGINT PRIMARY KEY,
    address   TEXT NOT NULL,
    keys      TEXT NOT NULL,
    peer      TEXT,
    heartbeat BIGINT NOT NULL
);

CREATE TABLE visits (
    kind     BIGINT NOT NULL,
    id       BIGINT NOT NULL,
    relay_id BIGINT NOT NULL,
    PRIMARY KEY (kind, id, relay_id)
);
ALTER TABLE devices ADD COLUMN hung_up BIGINT NOT NULL DEFAULT 0;
CREATE INDEX temporary_devices ON devices (id) WHERE temporary_for IS NOT NULL;

CREATE TABLE device_words (
    word      TEXT NOT NULL,
    device_id BIGINT NOT NULL REFERENCES devices (id) ON DELETE CASCADE,
    PRIMARY KEY (word, device_id)
);
CREATE INDEX words_by_device ON device_words (device_id);

ALTER TABLE jobs ADD COLUMN host BIGINT;
ALTER TABLE jobs ADD COLUMN restored BIGINT NOT NULL DEFAULT 0;

CREATE TABLE deliveries (
    run_id   BIGINT PRIMARY KEY,
    due      BIGINT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX deliveries_by_time ON deliveries (due, run_id);

CREATE TABLE blobs (
    shelf   TEXT NOT NULL,
    digest  TEXT NOT NULL,
    written BIGINT NOT NULL,
    doomed  BIGINT,
    PRIMARY KEY (shelf, digest)
);

CREATE TABLE deleted_runs (
    id BIGINT PRIMARY KEY
);
CREATE INDEX runs_by_end ON runs (finished) WHERE finished IS NOT NULL;
CREATE INDEX runs_by_bundle ON runs (bundle);
CREATE INDEX labels_by_run ON run_labels (run_id);
CREATE INDEX jobs_by_run ON jobs (run_id, closed);
CREATE INDEX prompts_by_run ON prompts (run_id);
CREATE INDEX artifacts_by_digest ON artifacts (digest);
