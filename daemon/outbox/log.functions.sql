-- The size of the row's unbounded columns, by which the relay limits a read.
CREATE FUNCTION private.compute_outbox_bytes(event sidepost.outbox) RETURNS integer LANGUAGE sql STABLE
RETURN coalesce(octet_length(event.payload), octet_length(event.payload_bytes), 0)
       + coalesce(octet_length(event.headers::text), 0) + coalesce(octet_length(event.baggage), 0);

-- Sends NOTIFY only if an idle relay holds the notify lock exclusively, so a busy system never waits
-- for the global lock that NOTIFY takes at commit.
CREATE FUNCTION private.notify_relay() RETURNS boolean LANGUAGE sql
RETURN pg_try_advisory_xact_lock_shared(@kAdvisoryLockClass@, 'sidepost.outbox_log'::regclass::integer)
       OR pg_notify('{schema}_relay', '') IS NULL;

-- Logs `entry` if the transaction is committing. Otherwise SET CONSTRAINTS has fired the trigger
-- early, and a row in outbox_postponed queues it again.
--
-- Postgres does not expose a trigger's mode, so a probe row is inserted: its trigger fires at once
-- only in IMMEDIATE mode, and then defers log_row again. The transaction-local setting
-- sidepost_log.state holds the result: '' before any probe, 'committing', or a new generation for
-- each probe that fired. An entry of another generation needs no probe, and would get a wrong result
-- from one: it may belong to the same SET CONSTRAINTS as the entry whose probe changed the mode.
CREATE FUNCTION private.log_event_at_commit(entry sidepost.outbox_postponed) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  state text := coalesce(current_setting('sidepost_log.state', true), '');
BEGIN
  IF state = entry.generation THEN
    -- A replay, in release 0.1.0 too, fires the trigger early in order to delete its entries.
    IF current_query() <> ALL (@kCommitQueries@)
       AND current_setting('application_name') <> 'sidepost operator' THEN
      INSERT INTO sidepost.outbox_postponed (generation) VALUES (state);
      state := coalesce(current_setting('sidepost_log.state', true), '');
    END IF;
    IF state = entry.generation THEN
      state := set_config('sidepost_log.state', 'committing', true);
    END IF;
  END IF;

  IF state <> 'committing' THEN
    INSERT INTO sidepost.outbox_postponed (id, deliver_at, bytes, ctid_hint, topic, generation)
    VALUES (entry.id, entry.deliver_at, entry.bytes, entry.ctid_hint, entry.topic, state);
    RETURN;
  END IF;
  IF entry.deliver_at > clock_timestamp() THEN
    INSERT INTO sidepost.outbox_delayed (deliver_at, id) VALUES (entry.deliver_at, entry.id);
  ELSE
    INSERT INTO sidepost.outbox_log (id, topic, bytes, row_place)
    VALUES (entry.id, entry.topic, entry.bytes, entry.ctid_hint);
  END IF;
  PERFORM private.notify_relay();
END $$;

-- Appends log entries for existing outbox rows, in the order of `ids`.
CREATE FUNCTION private.append_to_log(ids uuid[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  -- The cursor requires that a writer has its transaction id before it calls nextval().
  PERFORM pg_current_xact_id();
  INSERT INTO sidepost.outbox_log (id, topic, bytes, row_place)
  SELECT id, topic, private.compute_outbox_bytes(outbox), outbox.ctid
  FROM unnest(ids) WITH ORDINALITY AS input (id, ordinal) JOIN sidepost.outbox USING (id)
  ORDER BY ordinal;
  PERFORM private.notify_relay();
END $$;

-- Adds `position_offset` to the entries at `log_positions`, none of which is parked.
CREATE FUNCTION private.move_log_entries(log_positions bigint[], position_offset bigint)
RETURNS void LANGUAGE sql AS $$
  UPDATE sidepost.outbox_log SET position = position + position_offset
  WHERE position = ANY (log_positions)
$$;
