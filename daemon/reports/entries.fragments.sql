-- Parts of the Find... statements of entries.sql, which describes their parameters.

-- name: PageOfRowCopies
-- The row copies of events that retention has deleted: for each event, its first dead letter's.
page AS (
  SELECT copies.sort_key, original.* FROM (
    SELECT sort_key, message FROM matching m
    WHERE direction = '{table}' AND (@kArg1@ IS NULL OR sort_key {after} @kArg1@)
      AND (@kArg5@ IS NULL OR id = @kArg5@)
      AND (@kArg5@ IS NOT NULL OR (
        CASE direction
          WHEN 'outbox' THEN (SELECT true FROM sidepost.outbox WHERE id = m.id_hash)
          ELSE (SELECT true FROM sidepost.inbox
                WHERE id_hash = m.id_hash AND scope = (m.message ->> 'scope')::bigint)
        END IS NULL
        AND id = (SELECT min(id + 0) FROM sidepost.dead_letters
                  WHERE id_hash = m.id_hash AND direction = m.direction AND topic = m.topic
                    AND @kDeadLetterScope@ = coalesce((m.message ->> 'scope')::bigint, 0))))
    ORDER BY sort_key {order} LIMIT @kArg3@
  ) copies,
  jsonb_populate_record(NULL::sidepost.{table},
                        private.add_column_defaults('sidepost.{table}', copies.message)) original
)

-- name: SelectOutboxEntries
-- The columns from `direction` on are fields of Entry.
SELECT sort_key, id AS id_hash, NULL::bigint AS seq, 0::bigint AS scope,
       CASE WHEN @kArg4@ THEN coalesce(payload_bytes, convert_to(payload, 'UTF8')) END
         AS raw_payload,
       CASE WHEN @kArg4@ THEN nullif(headers, 'null')::text END AS raw_headers,
       'outbox' AS direction, id::text AS id, type, topic, @kOutboxKeyBytes@ AS key,
       created_at AS stored_at, occurred_at, version, {text_fields},
       CASE WHEN private.is_erased(payload, payload_bytes, tombstone) THEN 'erased' END AS state,
       (SELECT min(committed_at) FROM sidepost.outbox_log WHERE id = page.id) AS committed_at
FROM page

-- name: SelectInboxEntries
SELECT sort_key, id_hash, seq, scope, CASE WHEN @kArg4@ THEN payload END AS raw_payload,
       CASE WHEN @kArg4@ THEN headers END AS raw_headers,
       'inbox' AS direction, id, type, topic, key, received_at AS stored_at, occurred_at, version,
       {text_fields},
       CASE WHEN erased THEN 'erased' END AS state, partition, kafka_offset AS offset
FROM page
