-- name: SelectHeldMessages
-- Arg1: the row limit. Arg2: whether to include events that are parked because their topic is
-- unavailable. A topic that has an entry with `due_at` is available, and its other parked entries
-- only wait for that one. `handler_id` is NULL for the outbox. Rows are ordered by due_at
-- descending, so that a second retry selects other messages than the first.
SELECT handler_id, position FROM (
  SELECT handler_id, position, due_at, id_hash, topic, type, key, correlation_id, stored_at
  FROM private.held_in_inbox
  WHERE @kFilterDirection@ IS DISTINCT FROM 'outbox'
    AND (@kFilterHandler@ IS NULL
         OR handler_id = (SELECT id FROM sidepost.handlers WHERE name = @kFilterHandler@))
  UNION ALL
  SELECT NULL, position, due_at, id_hash, topic, type, key, correlation_id, stored_at
  FROM private.parked_in_outbox
  WHERE @kFilterDirection@ IS DISTINCT FROM 'inbox' AND @kFilterHandler@ IS NULL
    AND (due_at IS NOT NULL OR @kArg2@ AND topic NOT IN (
      SELECT topic FROM sidepost.outbox_parked WHERE due_at IS NOT NULL))
) held
WHERE (@kFilterIdHash@ IS NULL OR id_hash = @kFilterIdHash@)
  AND (@kFilterKey@ IS NULL OR key = @kFilterKey@)
  AND @kCommonFilterConditions@
  AND (@kFilterFrom@ IS NULL OR stored_at >= @kFilterFrom@)
  AND (@kFilterTo@ IS NULL OR stored_at < @kFilterTo@)
ORDER BY due_at DESC NULLS LAST, position LIMIT @kArg1@

-- name: RetryHeldMessages
-- For this and the next: $1, $2: the handler ids and positions of queue rows. $3: log positions.
SELECT (SELECT count(*) FROM private.expire_holds($1, $2))
       + private.retry_parked_entries($3) AS changed_count

-- name: RejectHeldMessages
SELECT private.reject_queue_rows($1, $2, default_error)
       + private.reject_parked_entries($3, default_error) AS changed_count
FROM (VALUES ('rejected by an operator')) AS input (default_error)
