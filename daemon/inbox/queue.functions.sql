-- Returns the queue rows of the inbox row `seq`: the original ones, whose position equals seq, and
-- those of replays.
CREATE FUNCTION private.get_queue_rows(seq bigint) RETURNS SETOF sidepost.queue
LANGUAGE sql STABLE AS $$
  SELECT q.* FROM sidepost.handlers h,
    LATERAL (SELECT * FROM sidepost.queue WHERE handler = h.id AND position = seq LIMIT 1) q
  WHERE q.inbox_seq = seq
  UNION ALL
  SELECT * FROM sidepost.queue WHERE inbox_seq = seq AND inbox_seq <> position
$$;

-- Returns a hash of the handler, topic and key. If key is NULL or is_ordered is false, returns
-- queue_position, which is unique.
CREATE FUNCTION private.compute_order_key(handler_id integer, is_ordered boolean, topic text,
                                          key bytea, queue_position bigint)
RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN coalesce(
  CASE WHEN is_ordered
    THEN sidepost.key_hash(key) # hashtextextended(topic COLLATE "C", handler_id) END,
  queue_position);

-- A transaction that inserts queue rows or deletes inbox rows must call this first, in a separate
-- statement. Positions then become visible in ascending order: a snapshot that contains one
-- contains all lower ones.
CREATE FUNCTION private.lock_queue() RETURNS void LANGUAGE sql AS $$
  SELECT pg_advisory_xact_lock(@kAdvisoryLockClass@, 'sidepost.queue'::regclass::integer)
$$;

-- Reserves position_count consecutive positions and returns the first. Requires lock_queue().
CREATE FUNCTION private.reserve_queue_positions(position_count integer) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
  first_position bigint := nextval('sidepost.queue_positions');
BEGIN
  IF first_position = 1 OR first_position <= (SELECT max(seq) FROM sidepost.inbox) THEN
    -- The sequence may have been reset, so every dispatcher must restart its scan.
    first_position := 1 + greatest(0, (SELECT max(seq) FROM sidepost.inbox),
                                   (SELECT max(position) FROM sidepost.queue));
    PERFORM private.notify_dispatch_control();
    PERFORM private.increment_handler_generations(ARRAY(SELECT id FROM sidepost.handlers));
  END IF;
  PERFORM setval('sidepost.queue_positions', first_position + greatest(position_count, 1) - 1);
  RETURN first_position;
END $$;

-- Appends the inbox rows `seqs` to the queue of handler_id, in array order. Requires lock_queue().
CREATE FUNCTION private.requeue_messages(handler_id integer, seqs bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  base_position constant bigint := private.reserve_queue_positions(cardinality(seqs)) - 1;
BEGIN
  INSERT INTO sidepost.queue (handler, position, inbox_seq, order_key, bytes)
  SELECT h.id, base_position + ordinal, seq,
         private.compute_order_key(h.id, h.ordered, topic, key, base_position + ordinal),
         coalesce(length(payload), 0) + coalesce(length(key), 0) + coalesce(length(headers), 0)
  FROM unnest(seqs) WITH ORDINALITY AS input (seq, ordinal)
  JOIN sidepost.inbox USING (seq)
  JOIN sidepost.handlers h ON h.id = handler_id;
  PERFORM private.notify_dispatch_queue(NULL);
END $$;

-- Notifies the dispatchers of new queue rows, if a replica other than local_replica_id owns a
-- shard. That replica wakes its own dispatcher in process. Pass NULL if there is none.
CREATE FUNCTION private.notify_dispatch_queue(local_replica_id text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (SELECT FROM sidepost.lanes
             WHERE owned <> 0
               AND lease IS DISTINCT FROM @kDispatchLeasePrefix@ || local_replica_id) THEN
    PERFORM pg_notify('{schema}_dispatch', 'queue');
  END IF;
END $$;

-- Makes every dispatcher rebalance immediately, which reloads each handler's paused flag,
-- generation, next due hold and shard ownership.
CREATE FUNCTION private.notify_dispatch_control() RETURNS void LANGUAGE sql
RETURN pg_notify('{schema}_dispatch', 'control');

-- Queue rows with a failed attempt. The predicate matches the partial index
-- on (handler + 0, position).
CREATE VIEW private.failed_in_queue AS
SELECT handler + 0 AS handler_id, position, inbox_seq, order_key, attempts, last_error
FROM sidepost.queue WHERE attempts > 0 OR last_error IS NOT NULL;

-- The rows of failed_in_queue with their messages. LIMIT 1 forces an index lookup for each row,
-- regardless of the planner's statistics.
CREATE VIEW private.held_in_inbox AS
SELECT q.handler_id, q.position, q.attempts, q.last_error, i.*,
       (SELECT due_at FROM sidepost.holds
        WHERE handler = q.handler_id AND order_key = q.order_key) AS due_at
FROM private.failed_in_queue q,
  LATERAL (SELECT id, id_hash, topic, type, key, correlation_id, received_at AS stored_at
           FROM sidepost.inbox WHERE seq = q.inbox_seq LIMIT 1) i;

-- Returns the first seq with received_at >= target_time, by binary search, because received_at has
-- no index. The result is approximate: received_at is the transaction's start time, which can be a
-- few seconds before the seq was reserved.
CREATE FUNCTION private.find_inbox_seq_at(target_time timestamptz) RETURNS bigint
LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
  low bigint := 0;
  high bigint := coalesce((SELECT max(seq) FROM sidepost.inbox), 0) + 1;
  middle bigint;
BEGIN
  WHILE low < high LOOP
    middle := (low + high) / 2;
    IF (SELECT received_at FROM sidepost.inbox WHERE seq >= middle ORDER BY seq LIMIT 1)
       < target_time THEN
      low := middle + 1;
    ELSE
      high := middle;
    END IF;
  END LOOP;
  RETURN low;
END $$;
