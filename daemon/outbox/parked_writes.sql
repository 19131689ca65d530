-- name: InsertParkedEntries
INSERT INTO sidepost.outbox_parked (topic, position)
SELECT topic, position FROM unnest($1, $2) AS input (topic, position)
ON CONFLICT DO NOTHING

-- name: DeleteParkedEntries
DELETE FROM sidepost.outbox_parked parked USING unnest($1, $2) AS input (topic, position)
WHERE (parked.topic, parked.position) = (input.topic, input.position)

-- name: UpsertRetryHold
INSERT INTO sidepost.outbox_parked (topic, position, attempts, due_at, last_error)
VALUES ($1, $2, $3, now() + $4, $5)
ON CONFLICT (topic, position) DO UPDATE
SET attempts = excluded.attempts, due_at = excluded.due_at, last_error = excluded.last_error
