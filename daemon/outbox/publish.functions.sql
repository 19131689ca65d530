-- The functions here run with the privileges of the application; see grant_api_functions().

CREATE FUNCTION private.generate_uuid_v7() RETURNS uuid LANGUAGE sql
RETURN encode(set_bit(set_bit(overlay(
  uuid_send(gen_random_uuid())
  PLACING substr(int8send((date_part('epoch', clock_timestamp()) * 1000)::bigint), 3) FROM 1),
  52, 1), 53, 1), 'hex')::uuid;

-- The values of the columns key and key_bytes for the argument `key` of publish(). Postgres selects
-- the overload and inlines it when it plans the INSERT.
CREATE FUNCTION private.to_text_key(anyelement) RETURNS text LANGUAGE sql STABLE AS 'SELECT $1::text';
CREATE FUNCTION private.to_text_key(bytea) RETURNS text LANGUAGE sql IMMUTABLE RETURN NULL::text;
CREATE FUNCTION private.to_binary_key(anyelement) RETURNS bytea LANGUAGE sql IMMUTABLE
AS 'SELECT NULL::bytea';
CREATE FUNCTION private.to_binary_key(bytea) RETURNS bytea LANGUAGE sql IMMUTABLE RETURN $1;

-- Returns the error message for an invalid type, text payload or key, or NULL.
CREATE FUNCTION private.validate_required_columns(event sidepost.outbox) RETURNS text LANGUAGE sql STABLE
RETURN CASE
  WHEN coalesce(event.type, '') = '' THEN 'an event needs a type'
  WHEN octet_length(event.type) > 255 THEN 'type is longer than the limit of 255 bytes'
  WHEN octet_length(event.payload) > 67108864 THEN 'the payload is larger than the limit of 64 MiB'
  WHEN starts_with(event.payload, E'\\x') AND event.payload ~ E'^\\\\x[0-9a-f]*$'
    THEN 'bytes were bound to the text column payload; use payload_bytes, or pass a bytea to publish'
  WHEN octet_length(event.key) > 1024 THEN 'key is longer than the limit of 1024 bytes'
END;

-- Returns the error message for an invalid optional column, or NULL.
CREATE FUNCTION private.validate_optional_columns(event sidepost.outbox) RETURNS text LANGUAGE sql STABLE
RETURN CASE
  WHEN event.payload IS NOT NULL AND event.payload_bytes IS NOT NULL
    THEN 'give payload or payload_bytes, not both'
  WHEN event.tombstone AND (event.payload IS NOT NULL OR event.payload_bytes IS NOT NULL)
    THEN 'a tombstone has no payload'
  WHEN event.key IS NOT NULL AND event.key_bytes IS NOT NULL THEN 'give key or key_bytes, not both'
  WHEN octet_length(event.key_bytes) > 1024 THEN 'key is longer than the limit of 1024 bytes'
  WHEN event.tombstone AND event.key IS NULL AND event.key_bytes IS NULL
    THEN 'a tombstone needs a key'
  WHEN event.tombstone IS NOT TRUE AND event.payload IS NULL AND event.payload_bytes IS NULL
    THEN 'the payload is NULL; for a tombstone, set tombstone => true'
  WHEN octet_length(event.payload_bytes) > 67108864
    THEN 'the payload is larger than the limit of 64 MiB'
  WHEN greatest(octet_length(event.correlation_id), octet_length(event.causation_id),
                octet_length(event.traceparent), octet_length(event.tracestate),
                octet_length(event.target_consumer)) > 1024
    THEN 'correlation_id, causation_id, traceparent, tracestate and target_consumer are limited to 1024 bytes each'
  WHEN octet_length(event.baggage) > 8192 THEN 'baggage is longer than the limit of 8192 bytes'
  WHEN NOT isfinite(event.occurred_at) OR NOT isfinite(event.deliver_at)
    THEN 'occurred_at and deliver_at must be finite'
  WHEN event.occurred_at NOT @kValidTimeRange@
    THEN 'occurred_at must be between the years 1 and 9999; were milliseconds passed as seconds?'
  WHEN event.deliver_at NOT @kValidTimeRange@
    THEN 'deliver_at must be between the years 1 and 9999; were milliseconds passed as seconds?'
  WHEN jsonb_typeof(event.headers) NOT IN ('object', 'null') THEN 'headers must be a JSON object'
  WHEN octet_length(event.headers::text) > 65536 THEN 'headers are larger than the limit of 64 KiB'
  WHEN event.headers ?| ARRAY['event-id', 'event-type', 'event-version', 'occurred-at',
                              'correlation-id', 'causation-id', 'partition-key', 'target-consumer']
    THEN 'headers may not set what Sidepost writes from a column (event-id, event-type and the like)'
END;
