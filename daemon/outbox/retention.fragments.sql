-- name: DeleteExpiredOutboxRows
-- See maintenance/retention.sql for the parameters and the result. It scans the log. An outbox row
-- is deleted with its last log entry, so a replay extends its retention.
--
-- A replay updates its dead letters before it reads the outbox. So an event is deleted only under a
-- lock on each of its pending dead letters: a concurrent replay either waits and then reinserts the
-- row, or has updated the dead letter, and the event is skipped.
WITH batch AS MATERIALIZED (
  SELECT * FROM (
    SELECT position, id, topic, committed_at,
           sum(bytes) OVER (ORDER BY position) - bytes AS bytes_before
    FROM sidepost.outbox_log WHERE position > $1 ORDER BY position LIMIT $3) l
  WHERE bytes_before < $4 AND committed_at < now() - $2
),
settled AS MATERIALIZED (
  SELECT position, id FROM batch b
  WHERE NOT position <@ (SELECT private.get_unsettled_positions())
    AND (SELECT true FROM sidepost.outbox_parked
         WHERE topic = b.topic AND position = b.position) IS NULL
    AND (SELECT count(*) FROM (SELECT id, direction, replayed_at FROM sidepost.dead_letters
                               WHERE id_hash = b.id OFFSET 0) d
         WHERE CASE WHEN d.direction = 'outbox' AND d.replayed_at IS NULL THEN (
           SELECT replayed_at IS NULL FROM sidepost.dead_letters WHERE id = d.id
           FOR SHARE SKIP LOCKED) IS NOT TRUE END) = 0
),
deleted_log_entries AS (
  DELETE FROM sidepost.outbox_log WHERE position = ANY (ARRAY(SELECT position FROM settled))
),
deleted AS (
  DELETE FROM sidepost.outbox WHERE id = ANY (ARRAY(
    SELECT id FROM settled s GROUP BY id
    HAVING count(*) = (SELECT count(*) FROM sidepost.outbox_log WHERE id = s.id)))
  RETURNING id
)
SELECT (SELECT count(*) FROM deleted) AS deleted_count, max(position) AS next_cursor FROM batch
