-- name: RunPositionRepairStep
SELECT private.run_position_repair_step() AS has_run

-- name: LoadCursor
SELECT lower(range) AS low, upper(range) AS high, last_read, last_read_at
FROM (SELECT unsettled, last_read, last_read_at FROM sidepost.relay_cursor
      ORDER BY revision DESC LIMIT 1) stored_cursor,
     unnest(unsettled) range

-- name: ListParkedTopics
-- A loose index scan: one probe for each topic, regardless of its row count.
WITH RECURSIVE topics (topic) AS (
  SELECT min(topic) FROM sidepost.outbox_parked
  UNION ALL
  SELECT (SELECT min(topic) FROM sidepost.outbox_parked p WHERE p.topic > t.topic)
  FROM topics t WHERE topic IS NOT NULL
)
SELECT topic FROM topics WHERE topic IS NOT NULL

-- name: InsertDeadLetter
SELECT private.insert_outbox_dead_letter($1, $2, $3, $4)

-- name: CountHolds
SELECT topic, count(*) AS hold_count FROM sidepost.outbox_parked
WHERE due_at > now() GROUP BY topic

-- name: CheckpointCursor
SELECT transaction_id, next_delayed_in,
       EXISTS (TABLE sidepost.outbox_cancellations) AS has_cancellations
FROM private.checkpoint_cursor($1, $2, $3, $4, $5)
