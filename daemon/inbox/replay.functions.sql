-- Replays the inbox dead letters among `dead_letter_ids`, in that order: reinserts the inbox rows
-- that retention has deleted, then queues each row that its handler has not already queued. The
-- transaction must hold the queue lock.
CREATE FUNCTION private.replay_inbox_dead_letters(dead_letter_ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  missing_ids constant bigint[] := ARRAY(
    SELECT id FROM (
      SELECT DISTINCT ON (id_hash, scope) ordinal, id
      FROM private.list_dead_letters(dead_letter_ids) d
      WHERE handler IS NOT NULL
        AND (SELECT seq FROM sidepost.inbox WHERE id_hash = d.id_hash AND scope = d.scope) IS NULL
      ORDER BY id_hash, scope, ordinal) first_per_event
    ORDER BY ordinal);
  first_seq bigint;
  copy_group record;
BEGIN
  IF cardinality(missing_ids) > 0 THEN
    -- A reinserted row gets a new seq and received_at, and so a new retention period.
    first_seq := private.reserve_queue_positions(cardinality(missing_ids));
    FOR copy_group IN SELECT * FROM private.group_row_copies('sidepost.inbox', missing_ids) LOOP
      EXECUTE format($insert$
        INSERT INTO sidepost.inbox (%s) OVERRIDING SYSTEM VALUE
        SELECT restored.* FROM unnest($1, $2) AS input (id, ordinal),
          LATERAL (SELECT message FROM sidepost.dead_letters WHERE id = input.id LIMIT 1) d,
          jsonb_to_record(
            d.message || jsonb_build_object('seq', $3 + input.ordinal - 1, 'received_at', now())
          ) AS restored (%s)
        $insert$, copy_group.column_names, copy_group.column_definitions)
      USING copy_group.ids, copy_group.ordinals, first_seq;
    END LOOP;
  END IF;

  PERFORM private.requeue_messages(h.id, array_agg(i.seq ORDER BY d.ordinal))
  FROM private.list_dead_letters(dead_letter_ids) d,
    LATERAL (SELECT id FROM sidepost.handlers WHERE name = d.handler LIMIT 1) h,
    LATERAL (SELECT seq FROM sidepost.inbox WHERE id_hash = d.id_hash AND scope = d.scope LIMIT 1) i
  WHERE (SELECT count(*) FROM private.get_queue_rows(i.seq) q WHERE q.handler = h.id) = 0
  GROUP BY h.id;
END $$;
