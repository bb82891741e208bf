-- Times are milliseconds since 1970 on the relay's clock. Flags are 0 or 1. Structured values are JSON.

CREATE TABLE devices (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    name             TEXT NOT NULL UNIQUE,
    kind             TEXT NOT NULL,
    profile          TEXT NOT NULL,              -- as its agent reports it
    tag_edits        TEXT NOT NULL DEFAULT '{}', -- an admin's additions (true) and removals (false)
    trusted          BIGINT NOT NULL DEFAULT 0,
    confidential     BIGINT NOT NULL DEFAULT 0,  -- its agent connects over TLS or loopback
    session          TEXT,
    previous_session TEXT,
    faults           BIGINT NOT NULL DEFAULT 0,  -- consecutive jobs that it spoiled
    quarantine       TEXT,                       -- the reason
    warning          TEXT,
    absence          TEXT,                       -- a browser's state while it takes no job: asleep or needs_relaunch
    temporary_for    TEXT,                       -- the token whose command started this browser
    update_protocol  TEXT,                       -- what its update client speaks
    update_hash      TEXT UNIQUE,                -- the SHA-256 of that client's credential
    reserved_by      TEXT,
    reserved_until   BIGINT NOT NULL DEFAULT 0,
    last_seen        BIGINT
);

CREATE TABLE tokens (
    hash      TEXT PRIMARY KEY,
    name      TEXT NOT NULL,
    role      TEXT NOT NULL,
    device_id BIGINT REFERENCES devices (id) ON DELETE CASCADE,
    created   BIGINT NOT NULL,
    revoked   BIGINT
);
CREATE UNIQUE INDEX tokens_by_name ON tokens (name) WHERE device_id IS NULL AND revoked IS NULL;
CREATE INDEX tokens_by_device ON tokens (device_id);

CREATE TABLE bundles (
    digest   TEXT PRIMARY KEY,
    size     BIGINT, -- null when only the manifest is known, from an import
    created  BIGINT NOT NULL,
    manifest TEXT NOT NULL
);

CREATE TABLE runs (
    id                   INTEGER PRIMARY KEY AUTOINCREMENT,
    key                  TEXT NOT NULL UNIQUE,
    bundle               TEXT NOT NULL REFERENCES bundles (digest),
    pack                 TEXT NOT NULL,
    version              TEXT NOT NULL,
    owner                TEXT NOT NULL,
    priority             BIGINT NOT NULL,
    created              BIGINT NOT NULL,
    wait_ms              BIGINT NOT NULL,
    cancel_on_disconnect BIGINT NOT NULL,
    first_attempt        BIGINT NOT NULL, -- above 1 in a rerun, whose earlier attempts are copies
    cancelled            BIGINT NOT NULL DEFAULT 0,
    finished             BIGINT,
    feed_length          BIGINT NOT NULL DEFAULT 0,
    result_count         BIGINT NOT NULL DEFAULT 0,
    summary              TEXT NOT NULL,
    verdict              TEXT,
    secrets              BLOB, -- encrypted, and erased when the run ends
    options              TEXT NOT NULL,
    plan                 TEXT NOT NULL
);
CREATE INDEX runs_by_pack ON runs (pack, id);
CREATE INDEX open_runs ON runs (id) WHERE finished IS NULL;

CREATE TABLE run_labels (
    name   TEXT NOT NULL,
    value  TEXT NOT NULL,
    run_id BIGINT NOT NULL,
    PRIMARY KEY (name, value, run_id)
);

-- Work that no job holds yet. An audience is a set of devices, any one of which may take it.
CREATE TABLE queue (
    id       INTEGER PRIMARY KEY,
    run_id   BIGINT NOT NULL,
    audience TEXT NOT NULL,
    tasks    TEXT NOT NULL
);
CREATE INDEX queue_by_audience ON queue (run_id, audience, id);

CREATE TABLE candidates (
    run_id    BIGINT NOT NULL,
    audience  TEXT NOT NULL,
    device_id BIGINT NOT NULL,
    PRIMARY KEY (device_id, run_id, audience)
) WITHOUT ROWID;
CREATE INDEX candidates_by_audience ON candidates (run_id, audience);

CREATE TABLE jobs (
    id           TEXT PRIMARY KEY,
    run_id       BIGINT NOT NULL,
    executor     BIGINT,                    -- the device whose agent executes it; null when no agent does
    emulation    TEXT,                      -- set when the relay executes it for that device: begun or survived
    accepted     BIGINT NOT NULL DEFAULT 0,
    received     BIGINT NOT NULL DEFAULT 0, -- the number of events
    deadline     BIGINT NOT NULL,           -- for the step that it is in
    silent_until BIGINT NOT NULL DEFAULT 0, -- while a unit is suspended
    stop_by      BIGINT,                    -- once its run is cancelled
    closed       BIGINT,
    device       TEXT NOT NULL,             -- the profile of the device under test when the job began
    progress     TEXT NOT NULL
);
CREATE INDEX emulated_jobs ON jobs (run_id) WHERE emulation IS NOT NULL;
CREATE INDEX open_jobs ON jobs (run_id) WHERE closed IS NULL;

-- The devices that open jobs hold. The key keeps a device in one job at a time.
CREATE TABLE allocations (
    device_id INTEGER PRIMARY KEY,
    job_id    TEXT NOT NULL,
    role      TEXT NOT NULL,
    offered   BIGINT NOT NULL DEFAULT 0 -- a partner has been told of the job
);
CREATE INDEX allocations_by_job ON allocations (job_id);

-- Eight bytes of each event's SHA-256, to tell a repeat from other content under the same number.
CREATE TABLE batches (
    job_id  TEXT NOT NULL,
    last    BIGINT NOT NULL, -- one past the number of its last event
    digests BLOB NOT NULL,
    PRIMARY KEY (job_id, last)
);

-- The cases that a job's current unit has announced.
CREATE TABLE announcements (
    job_id TEXT NOT NULL,
    event  BIGINT NOT NULL,
    cases  TEXT NOT NULL,
    PRIMARY KEY (job_id, event)
);

CREATE TABLE mail (
    job_id    TEXT NOT NULL,
    number    BIGINT NOT NULL,
    key       TEXT NOT NULL,
    recipient TEXT NOT NULL,
    sender    TEXT NOT NULL,
    topic     TEXT NOT NULL,
    body      TEXT NOT NULL,
    PRIMARY KEY (job_id, number),
    UNIQUE (job_id, key)
);

-- A run's feed: lines of JSON. A cursor is a byte offset into the rows laid end to end.
CREATE TABLE feed (
    run_id   BIGINT NOT NULL,
    position BIGINT NOT NULL,
    entries  TEXT NOT NULL,
    PRIMARY KEY (run_id, position)
);

CREATE TABLE results (
    run_id       BIGINT NOT NULL,
    number       BIGINT NOT NULL,
    test         TEXT NOT NULL,
    device       TEXT NOT NULL,
    unit         BIGINT,
    part         BIGINT,          -- set for a result of a whole unit: 0, or 1 + the index of its share of the cases
    attempt      BIGINT NOT NULL,
    stands_for   BIGINT NOT NULL, -- the latest attempt that had nothing to put in its place
    is_final     BIGINT NOT NULL,
    replaces     BIGINT,
    status       TEXT NOT NULL,
    flaky        BIGINT NOT NULL,
    known_bug    TEXT,
    duration_ms  DOUBLE PRECISION,
    message      TEXT,
    measurements TEXT,
    judged       BIGINT,
    load         TEXT,
    log          BLOB,
    PRIMARY KEY (run_id, number)
);
-- The run comes first so that intake writes to few pages, however much history there is.
CREATE INDEX results_by_test ON results (run_id, test);

CREATE TABLE artifacts (
    job_id  TEXT NOT NULL,
    unit    BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    name    TEXT NOT NULL,
    digest  TEXT NOT NULL,
    size    BIGINT NOT NULL,
    PRIMARY KEY (job_id, unit, attempt, name, digest)
);

CREATE TABLE packs (
    name      TEXT NOT NULL,
    version   TEXT NOT NULL,
    bundle    TEXT NOT NULL REFERENCES bundles (digest),
    units     BIGINT NOT NULL,
    pushed    BIGINT NOT NULL,
    pushed_by TEXT NOT NULL,
    PRIMARY KEY (name, version)
);

-- Browsers that show a code.
CREATE TABLE pairings (
    code       TEXT PRIMARY KEY,
    token_hash TEXT NOT NULL UNIQUE,
    address    TEXT NOT NULL,
    user_agent TEXT NOT NULL,
    expires    BIGINT NOT NULL
);

-- Links that enrol one browser.
CREATE TABLE invitations (
    hash          TEXT PRIMARY KEY,
    name          TEXT NOT NULL,
    tags          TEXT NOT NULL,
    temporary_for TEXT,
    trusted       BIGINT NOT NULL,
    expires       BIGINT NOT NULL
);

CREATE TABLE prompts (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id      BIGINT NOT NULL,
    job_id      TEXT NOT NULL,
    device      TEXT NOT NULL,
    test        TEXT NOT NULL,
    question    TEXT NOT NULL,
    expires     BIGINT NOT NULL,
    is_open     BIGINT NOT NULL DEFAULT 1,
    answer_key  TEXT,
    answer      TEXT
);
CREATE INDEX open_prompts ON prompts (job_id) WHERE is_open = 1;
