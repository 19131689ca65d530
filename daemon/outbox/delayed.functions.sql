-- Moves up to 2,000 due rows from outbox_delayed to outbox_log, ordered by deliver_at and then by
-- insertion.
CREATE FUNCTION private.release_delayed_events() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  due_ids uuid[];
BEGIN
  WITH deleted AS (
    DELETE FROM sidepost.outbox_delayed WHERE (deliver_at, turn) IN (
      SELECT deliver_at, turn FROM sidepost.outbox_delayed
      WHERE deliver_at <= (SELECT clock_timestamp()) ORDER BY deliver_at, turn LIMIT 2000)
    RETURNING id, deliver_at, turn AS ordinal
  )
  SELECT array_agg(id ORDER BY deliver_at, ordinal) INTO due_ids FROM deleted;
  PERFORM private.append_to_log(due_ids);
END $$;
