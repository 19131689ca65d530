-- name: AcquireNotifyLock
-- NULL if the server allows prepared transactions: one that has run NOTIFY cannot be prepared.
SELECT CASE WHEN current_setting('max_prepared_transactions') = '0' THEN
  pg_try_advisory_lock(@kAdvisoryLockClass@, 'sidepost.outbox_log'::regclass::integer)
END AS is_acquired

-- name: ReleaseNotifyLock
SELECT pg_advisory_unlock(@kAdvisoryLockClass@, 'sidepost.outbox_log'::regclass::integer)
