-- name: LockRegistry
SELECT private.lock_registry()

-- name: ListDeclaringHosts
SELECT string_agg(DISTINCT host, ', ') AS hosts FROM private.list_replicas_declaring($1)

-- name: CountQueueRows
SELECT count(*) AS row_count FROM sidepost.queue WHERE handler = $1

-- name: UndeclareHandler
SELECT private.undeclare_handler($1, $2)

-- name: DeleteQueueBatch
SELECT deleted_count, last_position FROM private.delete_queue_batch($1, $2, $3)

-- name: DeleteHandler
SELECT private.delete_handler_holds($1), private.delete_handler($1)
