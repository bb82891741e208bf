-- The sum of one aspect's violations on one device, in the field.
CREATE TABLE violations (
    device_id BIGINT NOT NULL REFERENCES devices (id) ON DELETE CASCADE,
    aspect    TEXT NOT NULL,   -- program/name
    name      TEXT NOT NULL,
    latest    BIGINT NOT NULL,
    summary   TEXT NOT NULL,
    PRIMARY KEY (device_id, aspect)
);
CREATE INDEX violations_by_time ON violations (latest);

-- The keys of a device's latest reports, so that one that is sent again counts once.
CREATE TABLE violation_reports (
    device_id BIGINT NOT NULL PRIMARY KEY REFERENCES devices (id) ON DELETE CASCADE,
    recent    TEXT NOT NULL
);
