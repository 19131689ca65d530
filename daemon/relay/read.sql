-- name: ReadLogById
@kRelaySelectUnread@
@kRelayJoinEventsById@

-- name: ReadLogEntries
@kRelaySelectUnread@
SELECT @kRelayEntryColumns@ FROM selected entry

-- name: ReadLogEventsByCtid
-- Unordered. A stale ctid_hint can select another event, of any size.
@kRelaySelectUnread@
SELECT id, @kRelayEventColumns@ FROM sidepost.outbox
WHERE ctid = ANY (ARRAY(SELECT ctid_hint FROM selected WHERE bytes <= $3))
  AND coalesce(octet_length(payload), octet_length(payload_bytes), 0) <= $3
  AND coalesce(pg_column_size(headers), 0) <= 2 * $3

-- name: ReadParkedById
-- The lowest $1 parked entries of topic $4 above position $5.
WITH selected AS (
  SELECT position, id, committed_at, bytes, parked.topic, attempts, due_at > now() AS is_held
  FROM (SELECT topic, position, attempts, due_at FROM sidepost.outbox_parked
        WHERE topic = $4 AND position > $5 ORDER BY position LIMIT $1) parked
  LEFT JOIN sidepost.outbox_log USING (position)
)
@kRelayJoinEventsById@

-- name: CheckReadConditions
-- Runs after a read, so it detects a pause, sequence reset, failover or policy change that preceded
-- the read. $2 and $3 are the read watermark from before the read.
SELECT pg_snapshot_xmin(pg_current_snapshot()) AS snapshot_xmin, outbox_paused,
       private.detect_sequence_reset($2, $3) AS is_sequence_reset, private.check_epoch($1),
       CASE WHEN current_setting('row_security') = 'on' THEN private.check_row_security() END
FROM sidepost.service
