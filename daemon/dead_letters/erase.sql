-- name: EraseRows
-- $1: dead letter ids. $2: the names of the text fields to erase.
UPDATE sidepost.dead_letters
SET erased = true, key = NULL, correlation_id = NULL, error = '',
    message = message - ARRAY['key', 'key_bytes', 'headers', 'payload', 'payload_bytes', 'tombstone']
              - $2 || '{"erased": true}'
WHERE id = ANY ($1)
