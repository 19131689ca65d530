-- name: ListConsumedTopics
SELECT ARRAY(SELECT DISTINCT unnest(topics) FROM sidepost.handlers ORDER BY 1) AS topics

-- name: GetStoredOffset
SELECT next_offset FROM sidepost.offsets
WHERE (cluster_id, topic, topic_id, partition) = ($1, $2, $3, $4)

-- name: SeekOffsets
SELECT private.seek_offsets($1, $2, $3, $4, $5)
