-- name: PreviewErase
-- Counts the rows to erase and their pending sends and deliveries, and describes Arg5 of those.
WITH @kErasableRows@,
unfinished AS MATERIALIZED (
  SELECT o.id::text, o.type, 'to topic ' || o.topic AS target FROM erasable_outbox o, LATERAL (
    SELECT FROM sidepost.outbox_delayed WHERE id = o.id
    UNION ALL
    SELECT FROM sidepost.outbox_log l
    WHERE id = o.id AND (position <@ (SELECT private.get_unsettled_positions())
                         OR (SELECT true FROM sidepost.outbox_parked
                             WHERE topic = l.topic AND position = l.position))
    OFFSET 0) pending_sends
  UNION ALL
  SELECT i.id, i.type, 'for handler ' || (SELECT name FROM sidepost.handlers WHERE id = q.handler)
  FROM erasable_inbox i, LATERAL (SELECT handler FROM private.get_queue_rows(i.seq) OFFSET 0) q
)
SELECT (SELECT count(*) FROM erasable_outbox) AS outbox_count,
       (SELECT count(*) FROM erasable_inbox) AS inbox_count,
       (SELECT count(*) FROM erasable_dead_letters) AS dead_letter_count,
       (SELECT count(*) FROM erasable_dead_letters WHERE replayed_at IS NULL)
         AS pending_dead_letter_count,
       (SELECT count(DISTINCT key_index)
        FROM (SELECT key_index FROM erasable_outbox UNION ALL SELECT key_index FROM erasable_inbox
              UNION ALL SELECT key_index FROM erasable_dead_letters) matched) AS matched_key_count,
       (SELECT count(*) FROM unfinished) AS unfinished_count,
       ARRAY(SELECT format('%s (%s) %s', left(id, 100), coalesce(left(type, 100), 'no type'), target)
             FROM unfinished LIMIT @kArg5@) AS unfinished_descriptions

-- name: SelectErasableInboxRows
-- This and the next two return the primary keys of at most Arg3 rows to erase, and `next_cursor`,
-- the next batch's Arg4. Only the inbox needs a cursor, because only its rows can be left unerased.
-- Newest first: otherwise cancelling a message would release its key's next one for delivery.
WITH @kErasableRows@
SELECT array_agg(seq) AS primary_keys, min(seq) AS next_cursor
FROM (SELECT seq FROM erasable_inbox ORDER BY seq + 0 DESC LIMIT @kArg3@) batch

-- name: SelectErasableOutboxRows
WITH @kErasableRows@
SELECT ARRAY(SELECT id FROM erasable_outbox ORDER BY created_at DESC LIMIT @kArg3@) AS primary_keys,
       NULL::bigint AS next_cursor

-- name: SelectErasableDeadLetters
WITH @kErasableRows@
SELECT ARRAY(SELECT id FROM erasable_dead_letters LIMIT @kArg3@) AS primary_keys,
       NULL::bigint AS next_cursor

-- name: RedactKeysInAuditLog
-- Replaces the keys $1 with $2 in the audit rows of earlier commands that filtered by one of them.
UPDATE sidepost.replays
SET request = jsonb_set(request, '{filter,key}', to_jsonb($2)),
    why = replace(why, request #>> '{filter,key}', $2)
WHERE request #>> '{filter,key}' = ANY ($1)
