-- name: ReadCatalog
SELECT 'relay_cursor' = ANY (relations) AS has_tables,
       'schema_version' = ANY (relations) AS has_version_view,
       @kInstalledRevisions@ AS revisions
FROM (SELECT @kSchemaRelations@ AS relations) catalog

-- name: ReadService
-- Works on every schema version. $1: this release's revision.
SELECT (SELECT name FROM sidepost.service) AS service,
       NOT EXISTS (TABLE sidepost.service) AND NOT EXISTS (TABLE sidepost.migrations) AS is_empty,
       ARRAY(SELECT DISTINCT format('%s (%s)', host, version) FROM @kLiveReplicaRevisions@ r
             WHERE revision IS DISTINCT FROM $1) AS other_release_replicas

-- name: ReadVersion
-- $1: this release; $2: the checksums of its migrations, by version.
SELECT version, oldest_release,
       string_to_array(oldest_release, '.')::int[] > this_release AS requires_later_release,
       string_to_array(api.release, '.')::int[] > this_release AS has_later_api,
       string_to_array(api.release, '.')::int[] < this_release AS has_earlier_api,
       (SELECT min(m.version) FROM sidepost.migrations m WHERE checksum <> $2[m.version])
         AS mismatched_version
FROM sidepost.schema_version, sidepost.installed_api api,
     (SELECT string_to_array($1, '.')::int[] AS this_release) input
