-- Operator changes to parked log entries. Entries that another transaction has locked are skipped.

-- Locks the parked entries at `log_positions`, and returns those that it locked.
CREATE FUNCTION private.lock_parked_entries(log_positions bigint[])
RETURNS TABLE (id uuid, topic text, log_position bigint, attempts integer, last_error text)
LANGUAGE sql AS $$
  SELECT l.id, l.topic, p.position, p.attempts, p.last_error
  FROM unnest(log_positions) AS input (log_position),
    LATERAL (SELECT id, topic FROM sidepost.outbox_log
             WHERE position = input.log_position LIMIT 1) l,
    LATERAL (SELECT position, attempts, last_error FROM sidepost.outbox_parked
             WHERE topic = l.topic AND position = input.log_position FOR UPDATE SKIP LOCKED) p
$$;

-- Makes the entries' next attempts due. Returns the number of entries changed.
CREATE FUNCTION private.retry_parked_entries(log_positions bigint[]) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
  entry record;
  retried_count bigint := 0;
BEGIN
  FOR entry IN SELECT * FROM private.lock_parked_entries(log_positions) LOOP
    UPDATE sidepost.outbox_parked SET due_at = least(due_at, now())
    WHERE topic = entry.topic AND position = entry.log_position;
    retried_count := retried_count + 1;
  END LOOP;
  RETURN retried_count;
END $$;

-- Moves the entries to the dead letters, with the reason REJECTED and their last_error, or
-- `default_error` if they have none. Returns the number of entries moved.
CREATE FUNCTION private.reject_parked_entries(log_positions bigint[], default_error text)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  entry record;
  rejected_count bigint := 0;
BEGIN
  FOR entry IN SELECT * FROM private.lock_parked_entries(log_positions) ORDER BY log_position LOOP
    DELETE FROM sidepost.outbox_parked WHERE topic = entry.topic AND position = entry.log_position;
    PERFORM private.insert_outbox_dead_letter(
      entry.id, 'REJECTED', coalesce(entry.last_error, default_error), entry.attempts);
    rejected_count := rejected_count + 1;
  END LOOP;
  RETURN rejected_count;
END $$;

-- Makes each retry that is not due `step` earlier, after the server's clock has stepped back.
CREATE FUNCTION private.shift_parked_retries_back(step interval) RETURNS void LANGUAGE sql AS $$
  UPDATE sidepost.outbox_parked SET due_at = due_at - step
  WHERE (topic, position) IN (SELECT topic, position FROM sidepost.outbox_parked
                              WHERE due_at > now() FOR UPDATE SKIP LOCKED)
$$;
