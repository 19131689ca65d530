-- Repairs a reset of outbox_positions, such as an upgrade through logical replication causes. The
-- entries logged since the reset have positions below those of older entries, so they are moved to
-- the end of the log, in their order, before the relay reads anything.

-- Whether the sequence was reset: its value is below `last_read` or below a position in use, or the
-- entry at `last_read` has a commit time other than `read_at`.
CREATE FUNCTION private.detect_sequence_reset(last_read bigint, read_at timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT last_value - (NOT is_called)::integer FROM sidepost.outbox_positions)
         < greatest(last_read, (SELECT max(position) FROM sidepost.outbox_log))
    OR EXISTS (SELECT FROM sidepost.outbox_log
               WHERE position = last_read AND committed_at <> read_at);
END $$;

-- Returns the commit time of the last entry logged before the reset. Those above `last_read` are
-- either above the sequence's value, or older than the first entry that reuses a read position.
CREATE FUNCTION private.find_reset_time(last_read bigint, read_at timestamptz) RETURNS timestamptz
LANGUAGE sql
RETURN (
  SELECT greatest('-infinity', read_at, max(committed_at)) FROM sidepost.outbox_log
  WHERE position > last_read
    AND (position > (SELECT last_value - (NOT is_called)::integer FROM sidepost.outbox_positions)
         OR committed_at < (SELECT committed_at FROM sidepost.outbox_log
                            WHERE position <= last_read AND committed_at > read_at
                            ORDER BY position LIMIT 1)));

-- Writes the row of relay_repair, and adds the reused positions to the cursor. `position_margin`
-- covers the positions that writers allocate until the sequence is advanced.
CREATE FUNCTION private.plan_position_repair(reset_time timestamptz, position_margin bigint)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  range_end constant bigint := (SELECT last_value + position_margin FROM sidepost.outbox_positions);
  cursor_revision constant bigint := (SELECT max(revision) FROM sidepost.relay_cursor);
BEGIN
  DELETE FROM sidepost.relay_repair;
  INSERT INTO sidepost.relay_repair (reset_after, reused_end, position_offset)
  SELECT reset_time, range_end,
         greatest(range_end, last_read, (SELECT max(position) FROM sidepost.outbox_log))
  FROM sidepost.relay_cursor WHERE revision = cursor_revision;
  UPDATE sidepost.relay_cursor
  SET last_read = 0,
      unsettled = unsettled + (multirange(int8range(1, range_end)) - (
        SELECT coalesce(range_agg(int8range(position, position + 1)), '{}')
        FROM sidepost.outbox_log WHERE position < range_end AND committed_at <= reset_time))
  WHERE revision = cursor_revision;
END $$;

-- Moves one batch of entries, or ends the repair if there is none.
CREATE FUNCTION private.move_reused_positions(repair sidepost.relay_repair) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  log_positions bigint[];
  last_position bigint;
BEGIN
  SELECT array_agg(position) FILTER (WHERE committed_at > repair.reset_after
                                       AND position <@ (SELECT private.get_unsettled_positions())),
         max(position)
  INTO log_positions, last_position
  FROM (SELECT position, committed_at FROM sidepost.outbox_log
        WHERE position >= repair.next_position AND position < repair.reused_end
        ORDER BY position LIMIT 10000) batch;
  IF last_position IS NULL THEN
    DELETE FROM sidepost.relay_repair;
    RETURN;
  END IF;
  PERFORM private.move_log_entries(log_positions, repair.position_offset);
  UPDATE sidepost.relay_repair SET next_position = last_position + 1;
  -- A relay of release 0.1.0 ignores relay_repair, and may have passed the new positions.
  UPDATE sidepost.relay_cursor
  SET unsettled = unsettled + (
    SELECT coalesce(range_agg(int8range(moved + repair.position_offset,
                                        moved + repair.position_offset + 1)), '{}')
    FROM unnest(log_positions) moved)
  WHERE revision = (SELECT max(revision) FROM sidepost.relay_cursor);
END $$;

-- Runs the next step of a repair. Returns false if none is needed. Commit after each call: setval()
-- is not transactional, so the plan must be durable before the evidence of the reset is gone.
CREATE FUNCTION private.run_position_repair_step() RETURNS boolean LANGUAGE plpgsql
SET lock_timeout = '500ms' AS $$
DECLARE
  position_margin constant bigint := 100000;
  sequence_value constant bigint := (SELECT last_value FROM sidepost.outbox_positions);
  repair sidepost.relay_repair;
  stored_cursor record;
BEGIN
  SELECT * INTO repair FROM sidepost.relay_repair;
  IF NOT FOUND THEN
    SELECT last_read, last_read_at INTO stored_cursor
    FROM sidepost.relay_cursor ORDER BY revision DESC LIMIT 1;
    IF NOT FOUND OR private.detect_sequence_reset(stored_cursor.last_read,
                                                  stored_cursor.last_read_at) IS NOT TRUE THEN
      RETURN false;
    END IF;
    PERFORM private.plan_position_repair(
      private.find_reset_time(stored_cursor.last_read, stored_cursor.last_read_at), position_margin);
  ELSIF repair.next_position IS NOT NULL THEN
    PERFORM private.move_reused_positions(repair);
  ELSIF sequence_value >= repair.reused_end + repair.position_offset THEN
    -- Waits for the writers that allocated a position before the sequence was advanced.
    LOCK TABLE sidepost.outbox_log IN SHARE MODE;
    UPDATE sidepost.relay_repair SET next_position = 1;
  ELSIF sequence_value < repair.reused_end - position_margin / 2 THEN
    PERFORM setval('sidepost.outbox_positions', repair.reused_end + repair.position_offset);
  ELSE
    PERFORM private.plan_position_repair(repair.reset_after, position_margin);
  END IF;
  RETURN true;
END $$;
