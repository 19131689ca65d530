-- The log positions that the relay's stored cursor has not passed.
CREATE FUNCTION private.get_unsettled_positions() RETURNS int8multirange LANGUAGE sql STABLE
RETURN (SELECT unsettled FROM sidepost.relay_cursor ORDER BY revision DESC LIMIT 1);

-- An erased row has no payload and is not a tombstone, which validation rejects for a new row.
CREATE FUNCTION private.is_erased(payload text, payload_bytes bytea, tombstone boolean)
RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN payload IS NULL AND payload_bytes IS NULL AND tombstone IS NOT TRUE;

-- Parked entries with their outbox columns. An entry with `due_at` waits for a retry and holds its
-- key; the others wait for their topic or for an earlier entry.
CREATE VIEW private.parked_in_outbox AS
SELECT p.position, p.due_at, p.attempts, p.last_error, p.topic,
       o.id, o.id_hash, o.type, o.key, o.correlation_id, o.stored_at
FROM sidepost.outbox_parked p,
  LATERAL (SELECT id FROM sidepost.outbox_log WHERE position = p.position LIMIT 1) l,
  LATERAL (SELECT id::text, id AS id_hash, type, @kOutboxKeyBytes@ AS key,
                  correlation_id, created_at AS stored_at
           FROM sidepost.outbox WHERE id = l.id LIMIT 1) o;
