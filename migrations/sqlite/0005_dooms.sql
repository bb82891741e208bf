-- The relay that set about deleting a blob. Once that relay has certainly ended, the blob may be written again.
ALTER TABLE blobs ADD COLUMN doomed_by BIGINT;
CREATE INDEX blobs_by_doomer ON blobs (doomed_by) WHERE doomed_by IS NOT NULL;
