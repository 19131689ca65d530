-- name: AcquireLease
SELECT private.acquire_lease($1, $2, $3) AS term, private.ensure_epoch() AS epoch

-- name: FindOtherHolder
SELECT FROM sidepost.leases WHERE name = $1 AND replica <> $2 AND expires_at > clock_timestamp()

-- name: CheckLeaseTerm
SELECT private.check_lease_term($1, $2, $3, $4)

-- name: ReleaseLease
DELETE FROM sidepost.leases WHERE name = $1 AND replica = $2
