-- Stores the cursor as the ranges from `lows` to `highs`, unless `lows` is empty. The last high is
-- NULL. Then moves due delayed rows to the log; it did so if `next_delayed_in` <= 0.
--
-- Unless `is_durable`, the commit does not wait for the WAL flush: if a crash loses the
-- transaction, the relay sends some rows again.
CREATE FUNCTION private.checkpoint_cursor(lows bigint[], highs bigint[], highest_read bigint,
                                          read_at timestamptz, is_durable boolean,
                                          OUT transaction_id xid8, OUT next_delayed_in interval)
LANGUAGE plpgsql AS $$
BEGIN
  IF NOT is_durable THEN
    SET LOCAL synchronous_commit = off;
  END IF;
  transaction_id := pg_current_xact_id();
  IF cardinality(lows) > 0 THEN
    WITH previous AS (
      DELETE FROM sidepost.relay_cursor
      WHERE revision = (SELECT max(revision) FROM sidepost.relay_cursor) RETURNING revision
    )
    INSERT INTO sidepost.relay_cursor (revision, unsettled, last_read, last_read_at)
    SELECT (SELECT revision + 1 FROM previous), range_agg(int8range(low, high)), highest_read,
           read_at
    FROM unnest(lows, highs) AS range (low, high);
  END IF;

  next_delayed_in := (SELECT min(deliver_at) FROM sidepost.outbox_delayed) - clock_timestamp();
  IF next_delayed_in <= interval '0' THEN
    PERFORM private.release_delayed_events();
  END IF;
END $$;

-- Raises an error if a row-level security policy can hide rows. A read may have waited for the lock
-- of a DROP POLICY after its transaction set row_security = on.
CREATE FUNCTION private.check_row_security() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  table_name constant name := (SELECT min(relname) FROM @kRowSecurityTables@ t WHERE can_hide_rows);
BEGIN
  IF table_name IS NOT NULL THEN
    RAISE 'a row-level security policy can hide rows of table %', table_name
      USING ERRCODE = 'insufficient_privilege';
  END IF;
END $$;
