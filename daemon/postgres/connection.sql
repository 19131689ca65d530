-- name: Begin
BEGIN ISOLATION LEVEL READ COMMITTED

-- name: Commit
COMMIT

-- name: Rollback
ROLLBACK

-- name: Listen
LISTEN "{}"

-- name: GetBackendPid
SELECT pg_catalog.pg_backend_pid() AS pid

-- name: AllowRowSecurity
-- With row_security = off, a statement fails if a policy applies to it, so no row is hidden silently.
-- This lifts that for one transaction, if policies apply and none can hide a row.
SELECT CASE WHEN NOT pg_catalog.bool_or(can_hide_rows)
            THEN pg_catalog.set_config('row_security', 'on', true) END IS NOT NULL AS is_allowed
FROM @kRowSecurityTables@ tables

-- name: ApplySettings
-- $1: whether they are local to the transaction; $2: the timeout in milliseconds; $3: pin_plans.
-- The advisory lock has the same scope, and proves to other replicas that the backend is
-- Sidepost's. application_name does not: a pooler can leave it set for its next client.
SELECT pg_catalog.count(pg_catalog.set_config(name, value, $1)),
       CASE WHEN $1
         THEN pg_catalog.pg_try_advisory_xact_lock_shared(@kAdvisoryLockClass@, @kSessionMarkerKey@)
         ELSE pg_catalog.pg_try_advisory_lock_shared(@kAdvisoryLockClass@, @kSessionMarkerKey@)
       END
FROM (
  VALUES ('search_path', 'pg_catalog, pg_temp', true),
         ('default_transaction_isolation', 'read committed', true),
         ('statement_timeout', $2, true),
         ('lock_timeout', '0', true),
         ('idle_in_transaction_session_timeout', $2, true),
         ('idle_session_timeout', '0', true),
         ('standard_conforming_strings', 'on', true),
         ('row_security', 'off', true),
         ('bytea_output', 'hex', true),
         ('timezone', 'UTC', true),
         ('jit', 'off', true),
         ('max_parallel_workers_per_gather', '0', true),
         ('synchronous_commit', 'on', pg_catalog.current_setting('synchronous_commit') = 'off'),
         ('enable_indexscan', 'on', true),
         ('enable_tidscan', 'on', true),
         ('enable_nestloop', 'on', true),
         ('plan_cache_mode', 'force_generic_plan', $3),
         ('enable_seqscan', 'off', $3),
         ('enable_bitmapscan', 'off', $3),
         ('enable_hashjoin', 'off', $3),
         ('enable_mergejoin', 'off', $3),
         ('enable_memoize', 'off', $3)
) AS settings (name, value, is_applied)
WHERE is_applied
