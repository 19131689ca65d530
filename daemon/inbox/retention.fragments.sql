-- name: DeleteExpiredInboxRows
-- See maintenance/retention.sql for the parameters and the result.
WITH batch AS MATERIALIZED (
  SELECT * FROM (
    SELECT seq, topic, partition, kafka_offset, received_at,
           sum(octet_length(payload)) OVER (ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING
                                                                  AND 1 PRECEDING) AS bytes_before
    FROM sidepost.inbox WHERE seq > $1 ORDER BY seq LIMIT $3) i
  WHERE coalesce(bytes_before, 0) < $4 AND received_at < now() - $2
),
batch_end AS MATERIALIZED (SELECT max(seq) AS last_seq FROM batch),
-- Partitions whose stored offset is at or before a row of the batch. Intake will fetch that record
-- again, so the row must stay for deduplication, unless it predates the topic's recreation.
rewound_partitions AS MATERIALIZED (
  SELECT p.topic, p.partition, o.next_offset, o.recreated_at
  FROM (SELECT topic, partition, max(kafka_offset) AS max_offset FROM batch GROUP BY 1, 2) p,
    LATERAL (SELECT next_offset, CASE WHEN count(*) OVER () > 1 THEN created_at END AS recreated_at
             FROM sidepost.offsets WHERE topic = p.topic AND partition = p.partition
             ORDER BY created_at DESC LIMIT 1) o
  WHERE max_offset >= next_offset
),
deletable AS MATERIALIZED (
  SELECT ARRAY(
    SELECT seq FROM batch
    EXCEPT (
      SELECT q.inbox_seq FROM sidepost.handlers h,
        LATERAL (SELECT inbox_seq FROM sidepost.queue
                 WHERE handler = h.id AND position > $1
                   AND position <= (SELECT last_seq FROM batch_end) OFFSET 0) q
      UNION ALL
      SELECT inbox_seq FROM sidepost.queue
      WHERE inbox_seq <> position AND inbox_seq > $1
        AND inbox_seq <= (SELECT last_seq FROM batch_end)
      UNION ALL
      SELECT b.seq FROM rewound_partitions r,
        LATERAL (SELECT seq FROM batch
                 WHERE topic = r.topic AND partition = r.partition AND kafka_offset >= next_offset
                   AND (received_at < recreated_at) IS NOT TRUE OFFSET 0) b)) AS seqs
),
deleted_finished AS (
  DELETE FROM sidepost.finished WHERE inbox_seq = ANY ((SELECT seqs FROM deletable)::bigint[])
),
deleted AS (DELETE FROM sidepost.inbox WHERE seq = ANY ((SELECT seqs FROM deletable)::bigint[]))
SELECT cardinality(seqs) AS deleted_count, last_seq AS next_cursor FROM deletable, batch_end
