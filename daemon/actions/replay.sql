-- name: SelectReplayableDeadLetters
-- Of the oldest Arg1 replayable dead letters, one for each event and handler, in the events' order.
-- Arg2: whether OUTCOME_CONFLICT dead letters are replayable.
WITH @kMatchingDeadLetters@,
oldest AS MATERIALIZED (
  SELECT id, handler, id_hash, message ->> 'scope' AS scope, (message ->> 'seq')::bigint AS seq,
         row_number() OVER (ORDER BY id) AS ordinal
  FROM (SELECT id, handler, id_hash, message FROM matching
        WHERE @kIsPendingDeadLetter@ AND (@kArg2@ OR reason <> 'OUTCOME_CONFLICT')
          AND (handler IS NULL OR handler = ANY (ARRAY(SELECT name FROM sidepost.handlers)))
        ORDER BY sort_key LIMIT @kArg1@ + 1) d
)
SELECT ARRAY(SELECT min(id) FROM oldest WHERE ordinal <= @kArg1@ GROUP BY handler, id_hash, scope
             ORDER BY min(seq), min(id)) AS dead_letter_ids,
       EXISTS (SELECT FROM oldest WHERE ordinal > @kArg1@) AS has_more

-- name: CountOutcomeConflicts
WITH @kMatchingDeadLetters@
SELECT count(*) AS row_count FROM matching
WHERE @kIsPendingDeadLetter@ AND reason = 'OUTCOME_CONFLICT'
  AND handler = ANY (ARRAY(SELECT name FROM sidepost.handlers))

-- name: CountDeadLettersByTarget
SELECT coalesce('for handler ' || handler, 'for the outbox') AS target, count(*) AS row_count
FROM sidepost.dead_letters WHERE id = ANY ($1) GROUP BY 1 ORDER BY 1

-- name: ReplayDeadLetters
-- $1: dead letter ids, in the order of their events.
SELECT private.replay_inbox_dead_letters($1), private.mark_dead_letters_replayed($1),
       private.replay_outbox_dead_letters($1)

-- name: SelectRetainedMessages
-- Arg1: the handler's id. Arg2: the last seq of the previous run. Arg3: the row limit.
-- Arg4: whether to include messages whose dead letters were discarded.
WITH @kMatchingInbox@
SELECT seq FROM matching m
WHERE sort_key > @kArg2@ AND NOT erased
  AND topic = ANY ((SELECT topics FROM sidepost.handlers WHERE id = @kArg1@)::text[])
  AND ((SELECT types = '{}' FROM sidepost.handlers WHERE id = @kArg1@)
       OR type = ANY ((SELECT types FROM sidepost.handlers WHERE id = @kArg1@)::text[]))
  AND (SELECT count(*) FROM private.get_queue_rows(m.seq) WHERE handler = @kArg1@) = 0
  AND (SELECT count(*) FROM (SELECT handler, replayed_at, discarded_at FROM sidepost.dead_letters
                             WHERE id_hash = m.id_hash AND @kDeadLetterScope@ = m.scope OFFSET 0) d
       WHERE d.handler = @kFilterHandler@
         AND (d.replayed_at IS NULL OR d.discarded_at IS NOT NULL AND NOT @kArg4@)) = 0
ORDER BY sort_key LIMIT @kArg3@

-- name: RecheckRetainedMessages
-- The seqs of $2 that were not deleted, erased or queued for the handler $1 since their selection.
SELECT ARRAY(
  SELECT input_seq FROM unnest($2) input_seq
  WHERE (SELECT NOT erased FROM sidepost.inbox WHERE seq = input_seq)
    AND (SELECT count(*) FROM private.get_queue_rows(input_seq) WHERE handler = $1) = 0
  ORDER BY input_seq) AS seqs

-- name: RequeueMessages
SELECT private.requeue_messages($1, $2)
