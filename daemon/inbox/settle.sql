-- These statements are planned once, possibly while the queue is empty. LATERAL with OFFSET 0
-- forces one index lookup for each input row.

-- name: BulkFinish
-- A row with a non-zero xmax may be locked, so the DELETE skips it instead of waiting.
WITH matched AS MATERIALIZED (
  SELECT ordinal, should_delete, q.row_ctid
  FROM unnest($2, $3, $4) WITH ORDINALITY AS input (position, nonce, should_delete, ordinal),
    LATERAL (SELECT ctid AS row_ctid FROM sidepost.queue
             WHERE handler = $1 AND position = input.position AND nonce = input.nonce OFFSET 0) q
), deleted AS (
  DELETE FROM sidepost.queue
  WHERE ctid = ANY (ARRAY(SELECT row_ctid FROM matched WHERE should_delete)) AND xmax = '0'
  RETURNING ctid AS row_ctid, @kFinishedQueueColumns@
), inserted AS (
  @kInsertFinishedFromDeleted@
)
SELECT ordinal - 1 AS input_index FROM matched
WHERE (SELECT count(*) FROM matched) > (SELECT count(*) FROM deleted)
  AND row_ctid::text NOT IN (SELECT row_ctid::text FROM deleted)

-- name: SettleAttempts
SELECT private.settle_attempt($1, position, nonce, should_finish, failure_count, interruption_count,
                              error, dead_letter_reason, retry_delay) AS result
FROM unnest($2, $3, $4, $5, $6, $7, $8, $9)
  AS input (position, nonce, should_finish, failure_count, interruption_count, error,
            dead_letter_reason, retry_delay)

-- name: RecordOutcomeConflicts
SELECT private.record_outcome_conflict($1, inbox_seq, prior_finish_count, error) AS result
FROM unnest($2, $3, $4) AS input (inbox_seq, prior_finish_count, error)

-- name: DeleteDueHolds
DELETE FROM sidepost.holds
WHERE ctid = ANY (ARRAY(
  SELECT ctid FROM sidepost.holds
  WHERE handler + 0 = $1 AND due_at <= (SELECT clock_timestamp())
    AND ($2 >> (order_key & @kShardIndexMask@)::integer) & 1 = 1
  ORDER BY due_at LIMIT $3 FOR UPDATE SKIP LOCKED))
RETURNING order_key, position
