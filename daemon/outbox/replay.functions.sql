-- Release 0.1.0 stored times that validation rejects. Returns `row_copy` with defaults in their place.
CREATE FUNCTION private.reset_invalid_times(row_copy jsonb) RETURNS jsonb LANGUAGE sql STABLE
RETURN row_copy || (
  SELECT coalesce(jsonb_object_agg(name, NULL::text), '{}')
  FROM unnest(ARRAY['occurred_at', 'deliver_at']) name
  WHERE (row_copy ->> name)::timestamptz NOT @kValidTimeRange@);

-- Replays the outbox dead letters among `dead_letter_ids`: reinserts the outbox rows that retention
-- has deleted, then appends all of them to the log in the order of `dead_letter_ids`. Call
-- mark_dead_letters_replayed() first: its row locks keep retention from deleting the events.
CREATE FUNCTION private.replay_outbox_dead_letters(dead_letter_ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  outbox_dead_letter_ids bigint[];
  event_ids uuid[];
  inserted_ids uuid[];
  copy_group record;
BEGIN
  SELECT array_agg(id ORDER BY ordinal), array_agg(id_hash ORDER BY ordinal)
  INTO outbox_dead_letter_ids, event_ids
  FROM private.list_dead_letters(dead_letter_ids) WHERE handler IS NULL;
  IF event_ids IS NULL THEN
    RETURN;
  END IF;

  -- The deferred trigger log_row appends each inserted row to the log. It must fire immediately, so
  -- that its entries can be deleted and append_to_log() alone determines the order.
  PERFORM set_config('sidepost_log.state', 'committing', true);
  SET CONSTRAINTS ALL IMMEDIATE;
  FOR copy_group IN
    SELECT * FROM private.group_row_copies('sidepost.outbox', outbox_dead_letter_ids)
  LOOP
    EXECUTE format($insert$
      WITH inserted AS (
        INSERT INTO sidepost.outbox (%s) OVERRIDING SYSTEM VALUE
        SELECT restored.* FROM unnest($1) AS input (id),
          LATERAL (SELECT message FROM sidepost.dead_letters WHERE id = input.id LIMIT 1) d,
          jsonb_to_record(private.reset_invalid_times(d.message)) AS restored (%s)
        ON CONFLICT (id) DO NOTHING
        RETURNING id
      )
      SELECT ARRAY(SELECT id FROM inserted)
      $insert$, copy_group.column_names, copy_group.column_definitions)
    INTO inserted_ids USING copy_group.ids;
    DELETE FROM sidepost.outbox_log WHERE id = ANY (inserted_ids);
  END LOOP;
  PERFORM private.append_to_log(event_ids);
END $$;
