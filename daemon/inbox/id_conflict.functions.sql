-- A record conflicts if the first record with its id and scope has another key, payload or type.
-- It is stored as an inbox row of its own, under a scope that is derived from its content. So the
-- unique index keeps it once, and every operation treats it as a separate message.

CREATE FUNCTION private.hash_nullable_bytes(bytes bytea) RETURNS bytea LANGUAGE sql IMMUTABLE
RETURN coalesce(sha256(bytes), int8send(0));

CREATE FUNCTION private.compute_conflict_scope(scope bigint, key bytea, payload bytea, type text)
RETURNS bigint LANGUAGE sql STABLE
RETURN ('x' || left(encode(sha256(
  int8send(scope) || private.hash_nullable_bytes(key) || private.hash_nullable_bytes(payload)
  || convert_to(coalesce(type, ''), 'UTF8')), 'hex'), 16))::bit(64)::bigint;

-- Takes the arrays of store_messages(). Returns the derived scope of each conflicting record, and
-- NULL for every other. The first record is the inbox row, or else the first of the batch.
CREATE FUNCTION private.find_id_conflicts(
  group_topics text[], group_types text[], group_indexes integer[], id_hashes uuid[],
  scopes bigint[], keys bytea[], payloads bytea[], duplicate_flags boolean[])
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
  dropping_topics constant text[] :=
    ARRAY(SELECT name FROM sidepost.topics WHERE id_conflict_policy = 'drop');
BEGIN
  RETURN ARRAY(
    SELECT CASE WHEN r.is_duplicate AND r.topic <> ALL (dropping_topics) AND coalesce(
      (SELECT NOT i.erased AND (i.key IS DISTINCT FROM r.key OR i.payload IS DISTINCT FROM r.payload
                                OR (i.type <> r.type) IS TRUE)
       FROM sidepost.inbox i WHERE (i.id_hash, i.scope) = (r.id_hash, r.scope)),
      r.differs_from_first)
    THEN private.compute_conflict_scope(r.scope, r.key, r.payload, r.type) END
    FROM (
      SELECT input.*, group_topics[routing_group] AS topic, group_types[routing_group] AS type,
             key IS DISTINCT FROM first_value(key) OVER same_id
             OR payload IS DISTINCT FROM first_value(payload) OVER same_id
             OR (group_types[routing_group]
                 <> group_types[first_value(routing_group) OVER same_id]) IS TRUE
               AS differs_from_first
      FROM unnest(group_indexes, id_hashes, scopes, keys, payloads, duplicate_flags)
        WITH ORDINALITY input (routing_group, id_hash, scope, key, payload, is_duplicate, ordinal)
      WINDOW same_id AS (PARTITION BY id_hash, scope ORDER BY ordinal)) r
    ORDER BY r.ordinal);
END $$;
