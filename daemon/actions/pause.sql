-- name: IsPaused
-- $1: a handler's id, or NULL for the outbox.
SELECT CASE WHEN $1 IS NULL THEN (SELECT outbox_paused FROM sidepost.service)
            ELSE (SELECT paused FROM sidepost.handlers WHERE id = $1) END AS is_paused

-- name: SetPaused
SELECT private.set_paused($1, $2), private.notify_dispatch_control(), private.notify_relay()
