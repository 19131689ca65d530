-- name: ListDeadLetters
-- Arg1: pending dead letters only. Arg2: the last id of the previous page, or NULL.
-- Arg3: the row limit.
WITH @kMatchingDeadLetters@
SELECT id AS dead_letter, direction, handler, event_id AS id, type, topic, key, correlation_id,
       reason, error, attempts, failed_at, discarded_at, erased,
       CASE WHEN discarded_at IS NULL THEN replayed_at END AS replayed_at
FROM matching
WHERE (NOT @kArg1@ OR @kIsPendingDeadLetter@) AND (@kArg2@ IS NULL OR sort_key < @kArg2@)
ORDER BY sort_key DESC LIMIT @kArg3@

-- name: EnableSequentialScans
SET LOCAL enable_seqscan = on

-- name: SummarizeDeadLetters
-- Arg1: pending dead letters only.
WITH @kMatchingDeadLetters@
SELECT *,
       (SELECT error FROM sidepost.dead_letters WHERE id = dead_letter_groups.max_id) AS last_error
FROM (
  SELECT direction, type, reason, sum(row_count)::bigint AS count,
         sum(pending_count)::bigint AS pending, min(first_failed_at) AS first_failed_at,
         max(last_failed_at) AS last_failed_at, max(max_id) AS max_id,
         array_remove(array_agg(handler ORDER BY handler), NULL) AS handlers
  FROM (
    SELECT direction, type, reason, handler, count(*) AS row_count,
           count(*) FILTER (WHERE @kIsPendingDeadLetter@) AS pending_count,
           min(failed_at) AS first_failed_at, max(failed_at) AS last_failed_at, max(id) AS max_id
    FROM matching WHERE NOT @kArg1@ OR @kIsPendingDeadLetter@
    GROUP BY direction, type, reason, handler
  ) by_handler
  GROUP BY direction, type, reason
  ORDER BY count DESC, direction, type, reason LIMIT 1000
) dead_letter_groups
ORDER BY count DESC, direction, type, reason
