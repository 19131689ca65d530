-- name: FindOutboxRows
-- Each Find... statement is a template that BuildEntrySql() completes. Arg1, Arg2: the cursor's
-- sort_key (NULL for the first page) and id_hash. Arg3: the row limit. Arg4: whether to return
-- payloads and headers. Arg5: if not NULL, the only dead letter that matches.
WITH @kMatchingOutbox@,
page AS (
  SELECT (extract(epoch FROM created_at) * 1000000)::bigint AS sort_key, matching.*
  FROM matching,
    LATERAL (SELECT 'epoch'::timestamptz + @kArg1@ * interval '1 microsecond' AS cursor_time) c
  WHERE @kArg5@ IS NULL
    AND (@kArg1@ IS NULL
         OR created_at {after}= cursor_time AND (created_at, id) {after} (cursor_time, @kArg2@))
  ORDER BY created_at {order}, id {order} LIMIT @kArg3@
)
@kSelectOutboxEntries@

-- name: FindInboxRows
WITH @kMatchingInbox@,
page AS (
  SELECT * FROM matching WHERE @kArg5@ IS NULL AND (@kArg1@ IS NULL OR sort_key {after} @kArg1@)
  ORDER BY sort_key {order} LIMIT @kArg3@
)
@kSelectInboxEntries@

-- name: FindOutboxCopies
WITH @kMatchingDeadLetters@, @kPageOfRowCopies@
@kSelectOutboxEntries@

-- name: FindInboxCopies
WITH @kMatchingDeadLetters@, @kPageOfRowCopies@
@kSelectInboxEntries@

-- name: ParseOutboxHeaders
SELECT key AS name, value FROM jsonb_each_text($1::jsonb)

-- name: ListHandlings
-- $1 to $4: the id_hash, inbox seq (NULL for the outbox), topic and scope of each entry. The columns
-- after `entry_index` are fields of Handling.
SELECT e.ordinal - 1 AS entry_index, h.*
FROM unnest($1, $2, $3, $4) WITH ORDINALITY AS e (id_hash, seq, topic, scope, ordinal), LATERAL (
  SELECT * FROM (
    SELECT handler,
           CASE WHEN discarded_at IS NOT NULL THEN 'discarded'
                WHEN replayed_at IS NOT NULL THEN 'replayed' ELSE 'dead' END AS state,
           attempts, error AS last_error, failed_at AS finished_at, NULL::timestamptz AS due_at,
           reason, id AS dead_letter, failure_times
    FROM sidepost.dead_letters
    WHERE id_hash = e.id_hash AND @kDeadLetterScope@ = e.scope AND topic = e.topic
      AND (handler IS NULL) = (e.seq IS NULL)
    UNION ALL
    SELECT coalesce((SELECT name FROM sidepost.handlers WHERE id = f.handler), '(retired)'),
           'finished', attempts, last_error, finished_at, NULL, NULL, NULL, failure_times
    FROM sidepost.finished f WHERE inbox_seq = e.seq
    UNION ALL
    SELECT (SELECT name FROM sidepost.handlers WHERE id = q.handler),
           CASE WHEN attempts > 0 OR last_error IS NOT NULL THEN 'failing' ELSE 'waiting' END,
           attempts, last_error, NULL,
           (SELECT due_at FROM sidepost.holds
            WHERE handler = q.handler AND order_key = q.order_key AND position + 0 = q.position),
           NULL, NULL, failure_times
    FROM private.get_queue_rows(e.seq) q
    UNION ALL
    SELECT NULL, 'delayed', 0, NULL, NULL, deliver_at, NULL, NULL, NULL
    FROM sidepost.outbox_delayed WHERE id = e.id_hash AND e.seq IS NULL
    UNION ALL
    SELECT NULL, CASE WHEN p.due_at IS NULL THEN 'waiting' ELSE 'failing' END, p.attempts,
           p.last_error, NULL, p.due_at, NULL, NULL, NULL
    FROM sidepost.outbox_log l
    LEFT JOIN LATERAL (SELECT position, due_at, attempts, last_error FROM sidepost.outbox_parked
                       WHERE topic = l.topic AND position = l.position LIMIT 1) p ON true
    WHERE l.id = e.id_hash AND e.seq IS NULL
      AND (p.position IS NOT NULL OR l.position <@ (SELECT private.get_unsettled_positions()))
  ) handlings ORDER BY finished_at DESC LIMIT 100
) h
ORDER BY e.ordinal, finished_at, handler
