-- name: EraseTextField
-- One assignment of EraseRows. correlation_id is NOT NULL, so it is reset to the event id.
{name} = CASE '{name}' WHEN 'correlation_id' THEN id::text END

-- name: EraseRows
-- $1: outbox ids.
WITH deleted_parked AS (
  DELETE FROM sidepost.outbox_parked p
  USING (SELECT topic, position FROM sidepost.outbox_log WHERE id = ANY ($1) OFFSET 0) l
  WHERE p.topic = l.topic AND p.position = l.position
  RETURNING p.position
),
deleted_log_entries AS (
  DELETE FROM sidepost.outbox_log
  WHERE id = ANY ($1)
    AND (position <@ (SELECT private.get_unsettled_positions())
         OR position IN (SELECT position FROM deleted_parked))
  RETURNING id
),
cancellation AS (
  INSERT INTO sidepost.outbox_cancellations SELECT WHERE EXISTS (TABLE deleted_log_entries)
),
deleted_delayed AS (DELETE FROM sidepost.outbox_delayed WHERE id = ANY ($1) RETURNING id),
erased_rows AS (
  UPDATE sidepost.outbox
  SET key = NULL, key_bytes = NULL, headers = NULL, payload = NULL, payload_bytes = NULL,
      tombstone = false, {text_field_assignments}
  WHERE id = ANY ($1)
)
SELECT cardinality($1) AS erased_count,
       (SELECT count(*) FROM deleted_log_entries) + (SELECT count(*) FROM deleted_delayed)
         AS cancelled_count

-- name: CountUnconfirmedCancellations
-- The notification makes the relay store a checkpoint, which detects the rows.
SELECT count(*) AS row_count, pg_notify('{schema}_relay', '') FROM sidepost.outbox_cancellations
WHERE EXISTS (SELECT FROM sidepost.leases WHERE name = @kRelayLeaseName@ AND expires_at > now())

-- name: FindCancellation
SELECT FROM sidepost.outbox_cancellations LIMIT 1

-- name: DeleteCancellations
DELETE FROM sidepost.outbox_cancellations
