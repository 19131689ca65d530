-- name: DeleteExpiredAuditRows
-- See maintenance/retention.sql for the parameters and the result. Audit rows are small, so the
-- byte limit is unused.
WITH batch AS MATERIALIZED (
  SELECT id FROM (SELECT id, at FROM sidepost.replays WHERE id > $1 ORDER BY id LIMIT $3) r
  WHERE at < now() - $2
),
deleted AS (
  DELETE FROM sidepost.replays WHERE id = ANY (ARRAY(
    SELECT id FROM sidepost.replays WHERE id = ANY (ARRAY(SELECT id FROM batch))
    FOR UPDATE SKIP LOCKED))
  RETURNING id
)
SELECT (SELECT count(*) FROM deleted) AS deleted_count, max(id) AS next_cursor FROM batch
