-- These read the catalog tables rather than to_regclass(), whose cache can be stale after a wait for
-- an advisory lock.

-- name: SchemaOid
(SELECT oid FROM pg_namespace WHERE nspname = '{schema}')

-- name: SchemaRelations
ARRAY(SELECT relname::text FROM pg_class WHERE relnamespace = @kSchemaOid@)

-- name: InstalledRevisions
-- Each revision has an empty marker view.
ARRAY(SELECT right(relname, 8) FROM pg_class
      WHERE relnamespace = @kSchemaOid@ AND relname ~ '^sidepost_revision_r[0-9a-f]+$')

-- name: LiveReplicaRevisions
-- After a restart of Postgres, a replica has the usual timeout to reconnect. In schema version 1 the
-- column `revision` does not exist.
(SELECT host, version, to_jsonb(r) ->> 'revision' AS revision FROM sidepost.replicas r
 WHERE greatest(seen_at, pg_postmaster_start_time()) > clock_timestamp() - @kReplicaTimeout@)
