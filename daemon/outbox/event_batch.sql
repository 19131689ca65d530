-- name: InsertEventBatch
-- Each parameter but $11 is an array with one element for each event. $11 concatenates the header
-- names and values of all events, and $6 holds each event's last index in it. The text is a fmt
-- format string, so literal braces are doubled.
INSERT INTO sidepost.outbox (type, payload_bytes, key, id, topic, headers, version, occurred_at,
                             deliver_at, tombstone, key_bytes, {text_fields})
SELECT type, payload, key, nullif(id, '')::uuid, nullif(topic, ''),
       nullif(jsonb_object($11[coalesce($6[ordinal - 1], 0) + 1 : last_header_index]), '{{}}'),
       version, occurred_at, deliver_at, tombstone, key_bytes, {text_field_values}
FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $12, {text_field_parameters}) WITH ORDINALITY
  AS input (type, payload, key, id, topic, last_header_index, version, occurred_at, deliver_at,
            tombstone, key_bytes, {text_fields}, ordinal)
RETURNING id::text AS id
