-- name: LockQueue
SELECT private.lock_queue()

-- name: SweepInbox
-- Each sweep statement is defined in the retention.fragments.sql of the table's directory. It scans
-- at most $3 rows and $4 bytes after the primary key $1, and deletes the settled rows older than
-- $2. It returns `deleted_count`, and `next_cursor`: the next $1, or NULL if no row was that old.
@kDeleteExpiredInboxRows@

-- name: SweepOutbox
@kDeleteExpiredOutboxRows@

-- name: SweepDeadLetters
@kDeleteExpiredDeadLetters@

-- name: SweepAuditLog
@kDeleteExpiredAuditRows@
