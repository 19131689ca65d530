-- name: EraseRows
-- $1: inbox seqs.
WITH queue_rows AS MATERIALIZED (
  SELECT seq, handler, position, order_key,
         (SELECT true FROM sidepost.queue WHERE handler = q.handler AND position = q.position
          FOR UPDATE SKIP LOCKED) AS has_lock
  FROM unnest($1) seq,
    LATERAL (SELECT handler, position, order_key FROM private.get_queue_rows(seq) OFFSET 0) q
),
erasable AS MATERIALIZED (
  SELECT seq FROM unnest($1) seq EXCEPT SELECT seq FROM queue_rows WHERE has_lock IS NULL
),
cancelled AS (
  DELETE FROM sidepost.queue q USING queue_rows r
  WHERE r.has_lock AND q.handler = r.handler AND q.position = r.position
  RETURNING r.handler, r.position, r.order_key
),
expired_holds AS (
  UPDATE sidepost.holds h SET due_at = now() FROM cancelled c
  WHERE h.handler = c.handler AND h.order_key = c.order_key AND h.position + 0 = c.position
),
erased_errors AS (
  UPDATE sidepost.finished SET last_error = NULL
  WHERE inbox_seq = ANY (ARRAY(SELECT seq FROM erasable)) AND last_error IS NOT NULL
),
erased_rows AS (
  UPDATE sidepost.inbox
  SET erased = true, key = NULL, headers = NULL, payload = NULL, {text_field_assignments}
  WHERE seq = ANY (ARRAY(SELECT seq FROM erasable))
)
SELECT (SELECT count(*) FROM erasable) AS erased_count,
       (SELECT count(*) FROM cancelled) AS cancelled_count,
       private.increment_handler_generations(ARRAY(SELECT DISTINCT handler FROM cancelled)),
       private.notify_dispatch_control()
