-- Deletes at most `max_rows` unlocked queue rows of the handler that follow `after_position`.
CREATE FUNCTION private.delete_queue_batch(handler_id integer, after_position bigint,
                                           max_rows integer, OUT deleted_count bigint,
                                           OUT last_position bigint) LANGUAGE plpgsql AS $$
BEGIN
  WITH batch AS MATERIALIZED (
    SELECT position FROM sidepost.queue WHERE handler = handler_id AND position > after_position
    ORDER BY position LIMIT max_rows FOR UPDATE SKIP LOCKED
  ),
  deleted AS (
    DELETE FROM sidepost.queue
    WHERE handler = handler_id AND position = ANY (ARRAY(SELECT position FROM batch))
  )
  SELECT count(*), max(position) INTO deleted_count, last_position FROM batch;
END $$;

-- Only for a handler that is being deleted: otherwise a hold belongs to its shard's owner.
CREATE FUNCTION private.delete_handler_holds(handler_id integer) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM sidepost.holds WHERE handler = handler_id;
END $$;
