-- Serializes changes to the declarations, routes, topics and handlers.
CREATE FUNCTION private.lock_registry() RETURNS void LANGUAGE sql AS $$
  SELECT pg_advisory_xact_lock(@kAdvisoryLockClass@, 'sidepost.declarations'::regclass::integer)
$$;

-- For each kind and name, the live declaration with the highest id.
CREATE VIEW private.live_declarations AS
SELECT DISTINCT ON (kind, name) id, kind, name, body
FROM sidepost.declarations
WHERE pending_until > now() OR id IN (SELECT unnest(declarations) FROM sidepost.replicas)
ORDER BY kind, name, id DESC;

-- Copies the live declarations to routes, topics and handlers. Rows without one are not changed.
CREATE FUNCTION private.apply_declarations() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO sidepost.routes (type, topic)
  SELECT name, body ->> 'topic' FROM private.live_declarations WHERE kind = 'route'
  EXCEPT SELECT type, topic FROM sidepost.routes
  ON CONFLICT (type) DO UPDATE SET topic = excluded.topic;

  INSERT INTO sidepost.topics (name, @kTopicSettingColumns@)
  SELECT d.name, @kTopicSettingColumns@
  FROM private.live_declarations d, jsonb_populate_record(NULL::sidepost.topics, body) t
  WHERE kind = 'topic'
  EXCEPT SELECT name, @kTopicSettingColumns@ FROM sidepost.topics
  ON CONFLICT (name) DO UPDATE
  SET (@kTopicSettingColumns@) = (SELECT @kTopicSettingColumns@ FROM (SELECT excluded.*) declared);

  INSERT INTO sidepost.handlers (name, topics, types, ordered)
  SELECT h.name, h.topics, h.types, h.ordered
  FROM private.live_declarations d, jsonb_populate_record(NULL::sidepost.handlers, body) h
  WHERE kind = 'handler'
  EXCEPT SELECT name, topics, types, ordered FROM sidepost.handlers
  ON CONFLICT (name) DO UPDATE
  SET topics = excluded.topics, types = excluded.types, ordered = excluded.ordered;
END $$;

-- Claims the schema for the service, and stores the declarations in `items`: for a replica, or for
-- `migrate` if `replica_id` is NULL.
CREATE FUNCTION private.register_topology(service_name text, items jsonb, replica_id text = NULL,
                                          host_name text = NULL, release text = NULL,
                                          function_revision text = NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  declaration_ids bigint[];
BEGIN
  PERFORM private.lock_registry();
  PERFORM private.restore_initial_rows();
  INSERT INTO sidepost.service (name) VALUES (service_name) ON CONFLICT DO NOTHING;
  IF (SELECT name FROM sidepost.service) <> service_name THEN
    RAISE 'schema {schema} belongs to the service %, not %', (SELECT name FROM sidepost.service),
      service_name USING ERRCODE = 'object_not_in_prerequisite_state';
  END IF;

  INSERT INTO sidepost.declarations (kind, name, body)
  SELECT i ->> 'kind', i ->> 'name', i FROM jsonb_array_elements(items) i
  EXCEPT SELECT kind, name, body FROM sidepost.declarations;
  declaration_ids := ARRAY(SELECT d.id FROM jsonb_array_elements(items) i JOIN sidepost.declarations d
                           ON (d.kind, d.name, d.body) = (i ->> 'kind', i ->> 'name', i));
  IF replica_id IS NULL THEN
    UPDATE sidepost.declarations
    SET pending_until = CASE WHEN id = ANY (declaration_ids) THEN now() + interval '15 minutes' END
    WHERE (kind, name) IN (SELECT kind, name FROM sidepost.declarations
                           WHERE id = ANY (declaration_ids));
    declaration_ids := ARRAY(SELECT unnest(r.declarations) FROM sidepost.replicas r);
  ELSE
    PERFORM private.upsert_replica(replica_id, host_name, release, function_revision,
                                   declaration_ids);
  END IF;
  -- A declaration that a replica has is live for as long as that replica, and no longer.
  UPDATE sidepost.declarations SET pending_until = NULL
  WHERE id = ANY (declaration_ids) AND pending_until IS NOT NULL;
  PERFORM private.apply_declarations();
END $$;

CREATE FUNCTION private.unregister_replica(replica_id text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM private.lock_registry();
  PERFORM private.delete_replica(replica_id);
  PERFORM private.apply_declarations();
END $$;

-- Runs after each heartbeat, and withdraws the declarations that have expired. Returns false if the
-- replica must register again: it was expired itself, or tables were truncated.
CREATE FUNCTION private.reconcile_declarations(replica_id text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
  IF private.can_expire_replicas(replica_id)
     AND (EXISTS (SELECT FROM private.expired_replicas)
          OR EXISTS (SELECT FROM sidepost.declarations WHERE pending_until < now())) THEN
    PERFORM private.lock_registry();
    PERFORM private.delete_expired_replicas();
    UPDATE sidepost.declarations SET pending_until = NULL WHERE pending_until < now();
    PERFORM private.apply_declarations();
  END IF;
  PERFORM private.restore_initial_rows();
  RETURN EXISTS (TABLE sidepost.service) AND EXISTS (
    SELECT FROM sidepost.replicas r
    WHERE id = replica_id AND cardinality(r.declarations) = (
      SELECT count(*) FROM sidepost.declarations d
      WHERE id = ANY (r.declarations) AND CASE kind
        WHEN 'route' THEN EXISTS (TABLE sidepost.routes)
        WHEN 'topic' THEN EXISTS (TABLE sidepost.topics)
        ELSE EXISTS (TABLE sidepost.handlers) END));
END $$;

CREATE FUNCTION private.list_replicas_declaring(handler text) RETURNS SETOF private.live_replicas
LANGUAGE sql STABLE AS $$
  SELECT * FROM private.live_replicas
  WHERE declarations && ARRAY(SELECT id FROM sidepost.declarations
                              WHERE kind = 'handler' AND name = handler)
$$;
