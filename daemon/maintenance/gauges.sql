-- name: ListOutboxBacklogs
SELECT name, backlog, oldest_age FROM private.list_outbox_backlogs()

-- name: ListHandlerBacklogs
SELECT name, backlog, oldest_age, held_keys, oldest_held_age FROM private.list_handler_backlogs()

-- name: CountPendingDeadLetters
SELECT outbox_count, inbox_count FROM private.count_pending_dead_letters()

-- name: ListPauseStates
SELECT 'outbox' AS target, outbox_paused AS paused FROM sidepost.service
UNION ALL
SELECT name, paused FROM sidepost.handlers

-- name: ListTableSizes
-- pg_class has no index by schema, but pg_depend has.
SELECT relname::text AS table_name, pg_total_relation_size(c.oid) AS size_bytes
FROM pg_depend d, LATERAL (SELECT oid, relname, relkind FROM pg_class WHERE oid = d.objid LIMIT 1) c
WHERE d.refclassid = 'pg_namespace'::regclass AND d.classid = 'pg_class'::regclass
  AND d.refobjid = (SELECT relnamespace FROM pg_class WHERE oid = 'sidepost.outbox'::regclass)
  AND c.relkind = 'r'
