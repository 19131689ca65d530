-- The dead letters `dead_letter_ids`, each with its 1-based index in that array.
CREATE FUNCTION private.list_dead_letters(dead_letter_ids bigint[])
RETURNS TABLE (ordinal bigint, id bigint, handler text, id_hash uuid, scope bigint)
LANGUAGE sql STABLE AS $$
  SELECT input.ordinal, input.id, d.handler, d.id_hash, d.scope
  FROM unnest(dead_letter_ids) WITH ORDINALITY AS input (id, ordinal),
    LATERAL (SELECT handler, id_hash, @kDeadLetterScope@ AS scope
             FROM sidepost.dead_letters WHERE id = input.id LIMIT 1) d
$$;

-- Marks these dead letters as replayed, and every other one of the same event and handler.
CREATE FUNCTION private.mark_dead_letters_replayed(dead_letter_ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  WITH selected AS MATERIALIZED (
    SELECT handler, id_hash, scope FROM private.list_dead_letters(dead_letter_ids)
  )
  UPDATE sidepost.dead_letters SET replayed_at = now()
  WHERE id = ANY (ARRAY(
    SELECT same_event.id FROM selected s,
      LATERAL (SELECT id, handler, replayed_at FROM sidepost.dead_letters
               WHERE id_hash = s.id_hash AND @kDeadLetterScope@ = s.scope OFFSET 0) same_event
    WHERE same_event.replayed_at IS NULL AND same_event.handler IS NOT DISTINCT FROM s.handler));
END $$;

-- Closes these pending dead letters without a replay.
CREATE FUNCTION private.discard_dead_letters(dead_letter_ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  UPDATE sidepost.dead_letters SET replayed_at = now(), discarded_at = now()
  WHERE id = ANY (dead_letter_ids);
END $$;
