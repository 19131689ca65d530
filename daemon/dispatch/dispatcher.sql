-- name: CheckEpoch
SELECT private.check_epoch($1)

-- name: NotifyControl
SELECT private.notify_dispatch_control()
