-- name: LoadOffsets
SELECT cluster_id, topic, topic_id, partition, next_offset, seed AS start_offset
FROM sidepost.offsets WHERE topic = ANY ($1)

-- name: InsertStartOffsets
INSERT INTO sidepost.offsets (cluster_id, topic, topic_id, partition, next_offset, seed)
SELECT $1, $2, $3, partition, start_offset, start_offset
FROM unnest($4, $5) input (partition, start_offset) ORDER BY partition
ON CONFLICT DO NOTHING

-- name: AdvanceOffsets
SELECT ctid_hint FROM private.advance_offsets($1, $2, $3, $4, $5, $6, $7) ctid_hint

-- name: DetectMovedOffset
SELECT EXISTS (
  SELECT FROM unnest($2, $3, $4, $5) input (topic, topic_id, partition, expected_offset)
  WHERE input.expected_offset IS DISTINCT FROM (
    SELECT next_offset FROM sidepost.offsets
    WHERE (topic, cluster_id, topic_id, partition)
          = (input.topic, $1, input.topic_id, input.partition))) AS has_moved_offset
