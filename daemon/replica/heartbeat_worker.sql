-- name: UseLoginRole
-- Only the role that a session logged in as may inspect and terminate it, even after SET ROLE.
SELECT set_config('role', 'none', true)

-- name: TerminateStalledSessions
-- Terminates the sessions of frozen replicas: those that wait for their client inside a
-- transaction, and an idle relay's, which keeps the notify lock and so makes every commit NOTIFY.
-- $1: the application names of the sessions that may be terminated; $2: the relay's; $3: the TTL of
-- its lease. The intervals are symmetric because the server's clock may have stepped back.
WITH stalled AS MATERIALIZED (
  SELECT pid, xact_start IS NOT NULL AS is_in_transaction
  FROM pg_stat_activity
  WHERE datname = current_database() AND usename = session_user AND application_name = ANY ($1)
    AND wait_event_type = 'Client'
    AND greatest(clock_timestamp() - state_change, state_change - clock_timestamp())
        > CASE WHEN xact_start IS NOT NULL THEN interval '4 seconds'
               WHEN application_name = $2 THEN $3::interval END
)
SELECT count(pg_terminate_backend(pid)) AS session_count
FROM stalled
-- The session must hold a lock that no application takes. Release 0.1.0 takes no marker lock, so
-- its sessions are identified by the exclusive locks of the class and by their table locks.
WHERE (SELECT bool_or(
         (locktype = 'advisory' AND classid = @kAdvisoryLockClass@ AND objsubid = 2
          AND (mode = 'ExclusiveLock' OR (is_in_transaction AND objid = @kSessionMarkerKey@)))
         OR (mode IN ('RowShareLock', 'RowExclusiveLock')
             AND relation IN (SELECT oid FROM pg_class
                              WHERE relnamespace = @kSchemaOid@
                                AND relname IN ('leases', 'offsets', 'replicas'))))
       FROM pg_locks l WHERE l.pid = stalled.pid)

-- name: RecordHeartbeat
UPDATE sidepost.replicas
SET seen_at = now(), health = $2, problems = $3,
    steady_since = CASE WHEN seen_at > now() - interval '4 seconds' THEN steady_since ELSE now() END
WHERE id = $1
