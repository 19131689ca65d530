-- name: DeleteExpiredDeadLetters
-- See maintenance/retention.sql for the parameters and the result. Only dead_letters_closed has the
-- order `id + 0`, so the scan reads no pending dead letter, regardless of the planner statistics.
WITH batch AS MATERIALIZED (
  SELECT id FROM (
    SELECT id, failed_at,
           sum(pg_column_size(message)) OVER (ORDER BY id + 0) - pg_column_size(message)
             AS bytes_before
    FROM sidepost.dead_letters WHERE @kIsClosedDeadLetter@ AND id + 0 > $1
    ORDER BY id + 0 LIMIT $3) d
  WHERE bytes_before < $4 AND failed_at < now() - $2
),
deleted AS (
  DELETE FROM sidepost.dead_letters WHERE id = ANY (ARRAY(
    SELECT id FROM sidepost.dead_letters WHERE id = ANY (ARRAY(SELECT id FROM batch))
    FOR UPDATE SKIP LOCKED))
  RETURNING id
)
SELECT (SELECT count(*) FROM deleted) AS deleted_count, max(id) AS next_cursor FROM batch
