-- name: RelaySelectUnread
-- The lowest $1 entries of the ranges from $4 to $5. It is one statement, so that all ranges are
-- read with one snapshot.
WITH selected AS (
  SELECT position, id, committed_at, bytes, topic, ctid_hint,
         NULL::integer AS attempts, NULL::boolean AS is_held
  FROM unnest($4, $5) AS range (low, high),
       LATERAL (SELECT position, id, committed_at, bytes, topic, row_place AS ctid_hint
                FROM sidepost.outbox_log
                WHERE position >= low AND position < high ORDER BY position LIMIT $1) entry
  LIMIT $1
)

-- name: RelayEntryColumns
entry.id, position, committed_at, bytes, entry.topic, attempts, is_held

-- name: RelayEventColumns
-- The default version is returned as NULL, which is cheaper to transfer.
type, nullif(version, 1) AS version, key, key_bytes, payload, payload_bytes, occurred_at,
{text_fields}, headers::text AS headers

-- name: RelayJoinEventsById
-- Returns the entries of `selected` up to the first that brings their total size to $2 bytes. The
-- event columns of an entry above $3 bytes are NULL.
SELECT @kRelayEntryColumns@, @kRelayEventColumns@
FROM (SELECT position, id, committed_at, bytes, topic, attempts, is_held,
             sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) AS total_bytes
      FROM selected) entry
LEFT JOIN sidepost.outbox ON outbox.id = entry.id AND bytes <= $3
WHERE coalesce(total_bytes - bytes, 0) < $2
