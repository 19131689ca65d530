-- The table `lanes` stores shard ownership: one row for each handler and dispatch lease, with the
-- shard mask in `owned`.

-- Returns the shard mask that lease_name should own: shards are assigned round-robin to the
-- attached replicas. A replica is not eligible if another attached replica declares a strict
-- superset of its types, which happens during a deploy. An empty `types` means all types. A shard
-- that a replica borrows is assigned only to that replica.
CREATE FUNCTION private.compute_target_shards(handler_id integer, lease_name text) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
DECLARE
  borrowed_shards bigint;
  own_probe_shard integer;
BEGIN
  SELECT coalesce(bit_or(1::bigint << probe_shard), 0),
         min(probe_shard) FILTER (WHERE lease = lease_name)
  INTO borrowed_shards, own_probe_shard FROM sidepost.lanes WHERE handler = handler_id;
  IF own_probe_shard IS NOT NULL THEN
    RETURN 1::bigint << own_probe_shard;
  END IF;
  RETURN (~borrowed_shards) & (
    WITH members AS (
      SELECT lease, types FROM sidepost.lanes WHERE handler = handler_id AND attached
    ), eligible AS (
      SELECT lease, row_number() OVER (ORDER BY lease) - 1 AS member_index,
             count(*) OVER () AS member_count
      FROM members m
      WHERE m.types = '{}' OR NOT EXISTS (
        SELECT FROM members other
        WHERE other.types = '{}' OR (other.types @> m.types AND NOT m.types @> other.types))
    )
    SELECT coalesce(bit_or(1::bigint << shard_index), 0)
    FROM eligible, generate_series(0, @kShardCount@ - 1) shard_index
    WHERE lease = lease_name AND shard_index % member_count = member_index);
END $$;

-- Returns the index of the shard in which a probe is most likely to find a message: that of the
-- newest untried queue row, or else that of the newest inbox row on the handler's topics.
CREATE FUNCTION private.choose_probe_shard(handler_id integer) RETURNS integer
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN @kShardIndexMask@ & coalesce(
    (SELECT order_key
     FROM (SELECT position, order_key, attempts FROM sidepost.queue WHERE handler = handler_id
           ORDER BY position DESC LIMIT 100) q
     WHERE attempts = 0
       AND NOT EXISTS (SELECT FROM sidepost.holds
                       WHERE handler = handler_id AND order_key = q.order_key)
     ORDER BY position DESC LIMIT 1),
    (SELECT private.compute_order_key(h.id, h.ordered, i.topic, i.key, i.seq + 1)
     FROM sidepost.handlers h,
       (SELECT seq, topic, key FROM sidepost.inbox ORDER BY seq DESC LIMIT 100) i
     WHERE h.id = handler_id AND i.topic = ANY (h.topics) ORDER BY i.seq DESC LIMIT 1),
    0);
END $$;

-- Releases the shards of lease_name that are in neither retained_shards nor target_shards, and
-- acquires the unowned ones of target_shards. Takes no lock if there is nothing to change.
-- `participation` is 'detached', 'attached', 'yielding' or 'borrowing'; see rebalance.h.
CREATE FUNCTION private.rebalance_handler_shards(handler_id integer, lease_name text,
                                                 participation text, declared_types text[],
                                                 retained_shards bigint, OUT previous_shards bigint,
                                                 OUT owned_shards bigint, OUT target_shards bigint)
LANGUAGE plpgsql AS $$
DECLARE
  previous_participation text;
  other_replicas_shards bigint;
BEGIN
  SELECT owned, CASE WHEN attached THEN 'attached' WHEN probe_shard IS NOT NULL THEN 'borrowing'
                     WHEN is_yielding THEN 'yielding' END
  INTO previous_shards, previous_participation
  FROM sidepost.lanes WHERE handler = handler_id AND lease = lease_name;
  previous_shards := coalesce(previous_shards, 0);
  previous_participation := coalesce(previous_participation, 'detached');
  owned_shards := previous_shards;
  IF previous_participation = participation THEN
    target_shards := CASE WHEN participation = 'detached' THEN 0
                          ELSE private.compute_target_shards(handler_id, lease_name) END;
    IF ((owned_shards & retained_shards) | target_shards) = owned_shards THEN
      RETURN;
    END IF;
  END IF;

  PERFORM pg_advisory_xact_lock(@kAdvisoryLockClass@, 'sidepost.lanes'::regclass::integer);
  INSERT INTO sidepost.lanes AS l (handler, lease, attached, types, owned, is_yielding, probe_shard)
  VALUES (handler_id, lease_name, participation = 'attached', declared_types, 0,
          participation IN ('yielding', 'borrowing'),
          CASE WHEN participation = 'borrowing' THEN private.choose_probe_shard(handler_id) END)
  ON CONFLICT (handler, lease) DO UPDATE
  SET attached = excluded.attached, is_yielding = excluded.is_yielding,
      probe_shard = CASE WHEN previous_participation = participation THEN l.probe_shard
                         ELSE excluded.probe_shard END;
  target_shards := private.compute_target_shards(handler_id, lease_name);
  SELECT coalesce(bit_or(owned), 0) INTO other_replicas_shards
  FROM sidepost.lanes WHERE handler = handler_id AND lease <> lease_name;
  owned_shards := (owned_shards & retained_shards) | (target_shards & ~other_replicas_shards);
  UPDATE sidepost.lanes SET owned = owned_shards WHERE handler = handler_id AND lease = lease_name;
  IF (owned_shards, participation) <> (previous_shards, previous_participation) THEN
    PERFORM private.notify_dispatch_control();
  END IF;
END $$;

-- Returns a position at or below which no further queue row can become visible. known_position is
-- a lower bound that the caller has already seen.
CREATE FUNCTION private.get_newest_position(handler_id integer, known_position bigint)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN greatest(known_position, (SELECT seq FROM sidepost.inbox ORDER BY seq DESC LIMIT 1),
                  (SELECT position FROM sidepost.queue
                   WHERE handler = handler_id AND position > known_position
                   ORDER BY position DESC LIMIT 1));
END $$;

-- Returns the time until the earliest hold in shard_mask is due (negative if it is overdue), or
-- NULL if none is due within 3 seconds.
CREATE FUNCTION private.get_next_due_interval(handler_id integer, shard_mask bigint)
RETURNS interval LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT due_at - clock_timestamp() FROM sidepost.holds
          WHERE shard_mask <> 0 AND handler + 0 = handler_id
            AND due_at < now() + interval '3 seconds'
            AND (shard_mask >> (order_key & @kShardIndexMask@)::integer) & 1 = 1
          ORDER BY due_at LIMIT 1);
END $$;

-- Frees the shards of expired leases, then rebalances each handler for lease_name. The arrays have
-- one element for each handler. Returns one row for each, all NULL if it is not registered.
CREATE FUNCTION private.rebalance_shards(lease_name text, handler_names text[], types_json text[],
                                         participations text[], retained_shards bigint[],
                                         cursors bigint[])
RETURNS TABLE (handler_id integer, generation bigint, is_paused boolean, previous_shards bigint,
               owned_shards bigint, target_shards bigint, newest_position bigint,
               next_hold_due_in interval)
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM private.delete_expired_dispatch_leases(lease_name);
  FOR i IN 1 .. cardinality(handler_names) LOOP
    SELECT h.id, h.generation, h.paused, r.previous_shards, r.owned_shards, r.target_shards,
           private.get_newest_position(h.id, cursors[i]),
           private.get_next_due_interval(h.id, r.owned_shards)
    INTO handler_id, generation, is_paused, previous_shards, owned_shards, target_shards,
         newest_position, next_hold_due_in
    FROM sidepost.handlers h,
      private.rebalance_handler_shards(h.id, lease_name, participations[i],
                                       ARRAY(SELECT json_array_elements_text(types_json[i]::json)),
                                       retained_shards[i]) r
    WHERE h.name = handler_names[i];
    RETURN NEXT;
  END LOOP;
END $$;
