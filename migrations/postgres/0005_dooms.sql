ALTER TABLE blobs ADD COLUMN doomed_by BIGINT;
CREATE INDEX blobs_by_doomer ON blobs (doomed_by) WHERE doomed_by IS NOT NULL;

-- With a long name and a long known bug, a result would pass the 2,704 bytes that an index's row may have.
DROP INDEX notable_results;
CREATE INDEX notable_results ON results (run_id, test, device, status, flaky, is_final)
    WHERE is_final = 1 AND ((status <> 'passed' AND status <> 'skipped') OR flaky = 1 OR known_bug IS NOT NULL);
