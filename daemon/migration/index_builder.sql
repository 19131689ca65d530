-- name: ReadIndexState
-- $1: the index; $2: its table. A concurrent build or drop holds this lock mode throughout, and so
-- does autovacuum, which has no role and yields to a waiting build.
SELECT (SELECT indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid
        WHERE relnamespace = @kSchemaOid@ AND relname = $1) AS is_valid,
       EXISTS (SELECT FROM pg_locks JOIN pg_stat_activity USING (pid)
               WHERE relation = ('sidepost.' || $2)::regclass AND datname = current_database()
                 AND mode = 'ShareUpdateExclusiveLock' AND usesysid IS NOT NULL) AS is_table_busy

-- name: TryLockIndexBuilds
-- The session keeps it until it ends, so also while it finishes the build of a stopped replica.
SELECT pg_try_advisory_lock(@kAdvisoryLockClass@, 'sidepost.migrations'::regclass::integer) AS is_locked

-- name: DropIndex
DROP INDEX CONCURRENTLY IF EXISTS sidepost.{}

-- name: CreateIndex
CREATE INDEX CONCURRENTLY {} ON sidepost.{} {}
