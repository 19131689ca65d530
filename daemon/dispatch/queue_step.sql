-- These statements are planned once, possibly while the queue is empty. LATERAL with OFFSET 0
-- forces one index lookup for each row, and `column + 0` selects or excludes an index.
--
-- In the scans, $1 is the handler id, $2 the byte limit and $3 the row limit.

-- name: GetScanBounds
-- $2 and $3 are the position range of the PositionScan that follows.
SELECT private.get_newest_position($1, $2) AS newest_position,
       (SELECT position FROM sidepost.queue WHERE handler = $1 AND position > $3
        ORDER BY position LIMIT 1) AS first_position_after_range

-- name: PositionScan
-- Reads positions in ($4, $5] of the shard mask $6, except the order keys $7.
SELECT position, inbox_seq, order_key, nonce, attempts, interruptions, bytes,
       sum(bytes) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) AS cumulative_bytes
FROM sidepost.queue q
WHERE handler = $1 AND position > $4 AND position <= $5
  AND ($6 >> (order_key & @kShardIndexMask@)::integer) & 1 = 1
  AND order_key NOT IN (SELECT unnest($7))
  AND (SELECT true FROM sidepost.holds WHERE handler = $1 AND order_key = q.order_key) IS NULL
ORDER BY position LIMIT $3

-- name: KeyScan
-- Reads each order key of $4 after its position in $5.
SELECT q.*, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) AS cumulative_bytes
FROM unnest($4, $5) AS input (order_key, after_position),
  LATERAL (SELECT position, inbox_seq, order_key, nonce, attempts, interruptions, bytes
           FROM sidepost.queue
           WHERE order_key = input.order_key AND position + 0 > after_position AND handler + 0 = $1
           ORDER BY position + 0 LIMIT $3) q
WHERE (SELECT true FROM sidepost.holds WHERE handler = $1 AND order_key = input.order_key) IS NULL

-- name: JoinMessages
-- Joins the rows of PositionScan or KeyScan to the inbox. Past the byte limit, the message's
-- columns are NULL.
SELECT position, order_key, cumulative_bytes <= $2 AS is_within_byte_limit, bytes, nonce, attempts,
       interruptions, inbox_seq,
       CASE WHEN inbox_seq = position THEN 0 ELSE (
         SELECT count(*) FROM sidepost.finished f
         WHERE f.inbox_seq = q.inbox_seq AND f.handler = $1)
       END AS prior_finish_count,
       i.*
FROM ({scan}) q
LEFT JOIN LATERAL (
  SELECT topic, partition, kafka_offset, version, occurred_at, received_at, id, type, key, payload,
         headers, {text_fields}
  FROM sidepost.inbox WHERE seq = q.inbox_seq AND q.cumulative_bytes <= $2 OFFSET 0
) i ON true

-- name: FindProbeKey
-- The order key of the newest untried row in the shard mask $2, among the last 1000 rows.
SELECT order_key
FROM (SELECT position, order_key, attempts FROM sidepost.queue WHERE handler = $1
      ORDER BY position DESC LIMIT 1000) q
WHERE attempts = 0 AND ($2 >> (order_key & @kShardIndexMask@)::integer) & 1 = 1
  AND (SELECT true FROM sidepost.holds WHERE handler = $1 AND order_key = q.order_key) IS NULL
ORDER BY position DESC LIMIT 1

-- name: GetNextHoldDue
SELECT private.get_next_due_interval($1, $2) AS next_hold_due_in
