-- name: ErasableRows
-- Defines a CTE for each table, with the unerased rows of the filter's id or of the keys. Arg1: the
-- keys. Arg2: each as text, or NULL. Arg3: the row limit for each key, or NULL. Arg4: an exclusive
-- upper bound of seq.
input_keys AS NOT MATERIALIZED (
  SELECT * FROM unnest(@kArg1@, @kArg2@) WITH ORDINALITY k (key_bytes, key_text, key_index)
),
erasable_outbox AS (
  SELECT o.*, k.key_index FROM input_keys k,
    LATERAL ((SELECT id, type, topic, created_at FROM sidepost.outbox WHERE key = k.key_text
              ORDER BY created_at DESC LIMIT @kArg3@)
             UNION ALL
             (SELECT id, type, topic, created_at FROM sidepost.outbox WHERE key_bytes = k.key_bytes
              ORDER BY created_at DESC LIMIT @kArg3@)) o
  UNION ALL
  SELECT id, type, topic, created_at, NULL FROM sidepost.outbox
  WHERE id = @kFilterIdHash@ AND NOT private.is_erased(payload, payload_bytes, tombstone)
),
erasable_inbox AS (
  SELECT i.*, k.key_index FROM input_keys k,
    LATERAL (SELECT seq, id, type FROM sidepost.inbox
             WHERE sidepost.key_hash(key) = sidepost.key_hash(k.key_bytes) AND key = k.key_bytes
               AND seq < @kArg4@
             ORDER BY seq DESC LIMIT @kArg3@) i
  UNION ALL
  SELECT seq, id, type, NULL FROM sidepost.inbox
  WHERE id_hash = @kFilterIdHash@ AND NOT erased AND seq + 0 < @kArg4@
),
erasable_dead_letters AS (
  SELECT d.*, k.key_index FROM input_keys k,
    LATERAL (SELECT id, replayed_at FROM sidepost.dead_letters
             WHERE sidepost.key_hash(key) = sidepost.key_hash(k.key_bytes) AND key = k.key_bytes
             LIMIT @kArg3@) d
  UNION ALL
  SELECT id, replayed_at, NULL FROM sidepost.dead_letters
  WHERE id_hash = @kFilterIdHash@ AND NOT erased
)
