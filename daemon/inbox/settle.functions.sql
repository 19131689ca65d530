-- Ends one attempt under the queue row's lock:
--   should_finish                moves the row to `finished`;
--   dead_letter_reason <> ''     moves it to `dead_letters`;
--   otherwise                    keeps it under a new nonce, and holds its key for retry_delay
--                                unless that is NULL.
-- Returns 'applied'; 'not_found' if no row has token_nonce; or 'locked' while the transaction that
-- called sidepost.ack for the row is still open.
CREATE FUNCTION private.settle_attempt(handler_id integer, queue_position bigint,
                                       token_nonce bigint, should_finish boolean,
                                       failure_count integer, interruption_count integer,
                                       error text, dead_letter_reason text, retry_delay interval)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  queue_row record;
BEGIN
  SELECT inbox_seq, order_key, attempts, failure_times INTO queue_row FROM sidepost.queue
  WHERE handler = handler_id AND position = queue_position AND nonce = token_nonce
  FOR UPDATE SKIP LOCKED;
  IF NOT FOUND THEN
    PERFORM FROM sidepost.queue
    WHERE handler = handler_id AND position = queue_position AND nonce = token_nonce;
    RETURN CASE WHEN FOUND THEN 'locked' ELSE 'not_found' END;
  END IF;

  IF should_finish THEN
    WITH deleted AS (
      DELETE FROM sidepost.queue WHERE handler = handler_id AND position = queue_position
      RETURNING @kFinishedQueueColumns@
    )
    @kInsertFinishedFromDeleted@;
    RETURN 'applied';
  END IF;

  IF failure_count > queue_row.attempts THEN
    -- Keeps the last 10 failure times.
    queue_row.failure_times :=
      queue_row.failure_times[cardinality(queue_row.failure_times) - 8:] || clock_timestamp();
  END IF;
  IF dead_letter_reason <> '' THEN
    DELETE FROM sidepost.queue WHERE handler = handler_id AND position = queue_position;
    PERFORM private.insert_inbox_dead_letter(handler_id, queue_row.inbox_seq, dead_letter_reason,
                                             error, failure_count, queue_row.failure_times);
    RETURN 'applied';
  END IF;

  UPDATE sidepost.queue
  SET nonce = DEFAULT, attempts = failure_count, interruptions = interruption_count,
      last_error = coalesce(nullif(error, ''), last_error), failure_times = queue_row.failure_times
  WHERE handler = handler_id AND position = queue_position;
  IF retry_delay IS NOT NULL THEN
    INSERT INTO sidepost.holds (handler, order_key, position, due_at)
    VALUES (handler_id, queue_row.order_key, queue_position, clock_timestamp() + retry_delay)
    ON CONFLICT (handler, order_key)
    DO UPDATE SET position = excluded.position, due_at = excluded.due_at;
  END IF;
  RETURN 'applied';
END $$;

-- Called for an attempt that answered nack or reject after its queue row had gone. Inserts an
-- OUTCOME_CONFLICT dead letter if the message was finished since that row was read, when it had
-- prior_finish_count rows in `finished`. The caller owned the row's shard throughout, so only that
-- attempt's sidepost.ack can have finished it. That row stays, as the effects may exist.
-- Returns 'applied', or 'not_found' if there is no conflict or it is already recorded.
CREATE FUNCTION private.record_outcome_conflict(handler_id integer, message_seq bigint,
                                                prior_finish_count integer, handler_error text)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  finished_row record;
BEGIN
  SELECT finished_at, attempts, failure_times INTO finished_row FROM sidepost.finished
  WHERE inbox_seq = message_seq AND handler = handler_id
  ORDER BY finished_at OFFSET prior_finish_count LIMIT 1;
  IF NOT FOUND OR EXISTS (
    SELECT FROM (SELECT handler, topic, reason, failed_at FROM sidepost.dead_letters
                 WHERE id_hash = (SELECT id_hash FROM sidepost.inbox WHERE seq = message_seq)
                 OFFSET 0) d
    WHERE d.reason = 'OUTCOME_CONFLICT' AND d.failed_at >= finished_row.finished_at
      AND d.handler = (SELECT name FROM sidepost.handlers WHERE id = handler_id)
      AND d.topic = (SELECT topic FROM sidepost.inbox WHERE seq = message_seq))
  THEN
    RETURN 'not_found';
  END IF;
  -- handler_error may quote the payload of a message that was erased meanwhile.
  PERFORM private.insert_inbox_dead_letter(
    handler_id, message_seq, 'OUTCOME_CONFLICT', handler_error, finished_row.attempts,
    finished_row.failure_times[cardinality(finished_row.failure_times) - 8:] || clock_timestamp())
  FROM sidepost.inbox WHERE seq = message_seq AND NOT erased;
  RETURN CASE WHEN FOUND THEN 'applied' ELSE 'not_found' END;
END $$;
