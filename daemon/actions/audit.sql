-- name: InsertAuditRow
INSERT INTO sidepost.replays (action, request, dry_run, by, why, affected)
VALUES ($1, $2::jsonb - 'intent', $3, $4, $5, $6)
RETURNING id

-- name: UpdateAffectedCount
UPDATE sidepost.replays SET affected = $2 WHERE id = $1

-- name: LockQueue
SELECT private.lock_queue()
