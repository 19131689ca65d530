-- name: ListAuditLog
-- $1: the last id of the previous page, or NULL. $2: the row limit.
SELECT id, at, action, request::text, dry_run, by, why, affected
FROM sidepost.replays WHERE $1 IS NULL OR id < $1 ORDER BY id DESC LIMIT $2
