-- Operator changes to queue rows that hold their keys. Rows that another transaction has locked are
-- skipped, because an application that has called sidepost.ack can keep its lock indefinitely.

-- Locks the queue rows (handler_ids[i], queue_positions[i]), makes the holds on their keys due, and
-- returns the rows that it locked.
CREATE FUNCTION private.expire_holds(handler_ids integer[], queue_positions bigint[])
RETURNS SETOF sidepost.queue LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
  WITH locked_rows AS MATERIALIZED (
    SELECT q.* FROM unnest(handler_ids, queue_positions) AS input (handler_id, queue_position),
      LATERAL (SELECT * FROM sidepost.queue
               WHERE handler = input.handler_id AND position = input.queue_position
               FOR UPDATE SKIP LOCKED) q
  ),
  expired_holds AS (
    UPDATE sidepost.holds h SET due_at = least(h.due_at, now())
    FROM locked_rows l WHERE h.handler = l.handler AND h.order_key = l.order_key
  )
  SELECT * FROM locked_rows;
  PERFORM private.notify_dispatch_control();
END $$;

-- Moves the queue rows to the dead letters, with the reason REJECTED and their last_error, or
-- `default_error` if they have none. Returns the number of rows moved.
CREATE FUNCTION private.reject_queue_rows(handler_ids integer[], queue_positions bigint[],
                                          default_error text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
  queue_row sidepost.queue;
  changed_handler_ids integer[] := '{}';
BEGIN
  FOR queue_row IN
    SELECT * FROM private.expire_holds(handler_ids, queue_positions) ORDER BY position
  LOOP
    DELETE FROM sidepost.queue WHERE handler = queue_row.handler AND position = queue_row.position;
    PERFORM private.insert_inbox_dead_letter(
      queue_row.handler, queue_row.inbox_seq, 'REJECTED',
      coalesce(queue_row.last_error, default_error), queue_row.attempts, queue_row.failure_times);
    changed_handler_ids := changed_handler_ids || queue_row.handler;
  END LOOP;
  PERFORM private.increment_handler_generations(
    ARRAY(SELECT DISTINCT unnest(changed_handler_ids)));
  RETURN cardinality(changed_handler_ids);
END $$;

-- Makes each hold that is not due `step` earlier, after the server's clock has stepped back.
CREATE FUNCTION private.shift_holds_back(step interval) RETURNS void LANGUAGE sql AS $$
  UPDATE sidepost.holds SET due_at = due_at - step
  WHERE (handler, order_key) IN (SELECT handler, order_key FROM sidepost.holds
                                 WHERE due_at > now() FOR UPDATE SKIP LOCKED)
$$;
