-- A heartbeat is in the future if the server's clock has stepped back and no replica has run since.
CREATE VIEW private.live_replicas AS
SELECT * FROM sidepost.replicas
WHERE seen_at > now() - @kReplicaTimeout@ AND seen_at < clock_timestamp() + @kReplicaTimeout@;

CREATE FUNCTION private.upsert_replica(replica_id text, host_name text, release text,
                                       function_revision text, declaration_ids bigint[])
RETURNS void LANGUAGE sql AS $$
  INSERT INTO sidepost.replicas (id, host, version, revision, declarations)
  VALUES (replica_id, host_name, release, function_revision, declaration_ids)
  ON CONFLICT (id) DO UPDATE SET declarations = declaration_ids, seen_at = now()
$$;

CREATE FUNCTION private.delete_replica(replica_id text) RETURNS void LANGUAGE sql AS $$
  DELETE FROM sidepost.replicas WHERE id = replica_id
$$;

-- Whether the replica's heartbeats have been uninterrupted for long enough that it may expire other
-- replicas. Without this condition, a Postgres outage would expire all replicas but the first one
-- to reconnect, and revert their declarations.
CREATE FUNCTION private.can_expire_replicas(replica_id text) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM sidepost.replicas
               WHERE id = replica_id AND steady_since < now() - interval '5 seconds');

CREATE VIEW private.expired_replicas AS
SELECT id FROM sidepost.replicas WHERE seen_at < now() - @kReplicaTimeout@;

CREATE FUNCTION private.delete_expired_replicas() RETURNS void LANGUAGE sql AS $$
  DELETE FROM sidepost.replicas
  WHERE id IN (SELECT id FROM private.expired_replicas FOR UPDATE SKIP LOCKED)
$$;
