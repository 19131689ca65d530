-- Sets the stored offsets for `sidepost seek`. A replica detects the change when it stores its next
-- batch, or within 2 s.
CREATE FUNCTION private.seek_offsets(kafka_cluster_id text, topic_name text, kafka_topic_id text,
                                     partitions integer[], target_offsets bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM private.lock_queue();
  INSERT INTO sidepost.offsets (topic, cluster_id, topic_id, partition, next_offset, seed)
  SELECT topic_name, kafka_cluster_id, kafka_topic_id, input.partition, target_offset, target_offset
  FROM unnest(partitions, target_offsets) input (partition, target_offset) ORDER BY input.partition
  ON CONFLICT (topic, cluster_id, topic_id, partition)
  DO UPDATE SET next_offset = excluded.next_offset;
END $$;

-- Takes the queue lock, then sets each row's next_offset to next_offsets[i] if it equals
-- expected_offsets[i], and raises SP001 otherwise. This compare-and-set fences a previous owner of
-- the partition, and detects a seek or a failover.
--
-- Returns each row's new ctid, to be passed as ctid_hints in the next call. While an old snapshot is
-- open, an index lookup visits every version of the row since that snapshot; a ctid lookup does not.
CREATE FUNCTION private.advance_offsets(
  kafka_cluster_id text, topics text[], topic_ids text[], partitions integer[],
  expected_offsets bigint[], next_offsets bigint[], ctid_hints text[]) RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
  new_ctid tid;
BEGIN
  PERFORM private.lock_queue();
  FOR i IN 1 .. cardinality(topics) LOOP
    UPDATE sidepost.offsets SET next_offset = next_offsets[i]
    WHERE next_offset = expected_offsets[i] AND ctid = coalesce(
      (SELECT ctid FROM sidepost.offsets WHERE ctid = nullif(ctid_hints[i], '')::tid
       AND (topic, cluster_id, topic_id, partition)
           IS NOT DISTINCT FROM (topics[i], kafka_cluster_id, topic_ids[i], partitions[i])),
      (SELECT ctid FROM sidepost.offsets
       WHERE (topic, cluster_id, topic_id, partition)
             = (topics[i], kafka_cluster_id, topic_ids[i], partitions[i])))
    RETURNING ctid INTO new_ctid;
    IF NOT FOUND THEN
      RAISE 'fencing check failed: the stored offset of topic % partition % is no longer %, after a rebalance, seek or failover',
        topics[i], partitions[i], expected_offsets[i] USING ERRCODE = 'SP001';
    END IF;
    RETURN NEXT new_ctid;
  END LOOP;
END $$;
