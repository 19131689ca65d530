-- For each (id_hash, scope), returns whether it is in the inbox or at a lower index of the arrays.
CREATE FUNCTION private.find_duplicates(id_hashes uuid[], scopes bigint[]) RETURNS boolean[]
LANGUAGE plpgsql AS $$
BEGIN
  RETURN ARRAY(
    SELECT row_number() OVER (PARTITION BY input.id_hash, input.scope ORDER BY ordinal) > 1
           OR (SELECT true FROM sidepost.inbox
               WHERE (id_hash, scope) = (input.id_hash, input.scope)) IS TRUE
    FROM unnest(id_hashes, scopes) WITH ORDINALITY input (id_hash, scope, ordinal) ORDER BY ordinal);
END $$;

-- Inserts a batch's new messages into the inbox, and queues them for the registered handlers. Call
-- advance_offsets() first. Returns one row for each routing group that had a new message, and
-- one more, with the reason ID_CONFLICT, for each that had a new conflicting record.
--
-- MessageBatch passes the arguments by name. The arrays are columns, and may omit trailing NULLs.
--
-- ON CONFLICT would add a sixth to the cost of every row. Instead, find_duplicates() runs only if
-- expect_duplicates is true, or after the insert has failed with a unique violation.
CREATE FUNCTION private.store_messages(
  replica_id text, expect_duplicates boolean,
  -- One element for each routing group: the messages with equal topic, type and defect.
  group_topics text[], group_types text[], group_defects text[], group_errors text[],
  -- One element for each message.
  group_indexes integer[], id_hashes uuid[], scopes bigint[], partitions integer[],
  offsets bigint[], occurred_ats timestamptz[], versions integer[], ids text[], keys bytea[],
  header_lists bytea[], payloads bytea[], @kTextFieldArrayParameters@)
RETURNS TABLE (group_index integer, stored_count integer, is_skipped boolean,
               dead_letter_handlers text[], dead_letter_reason text)
LANGUAGE plpgsql AS $$
DECLARE
  base_seq constant bigint := private.reserve_queue_positions(cardinality(group_indexes)) - 1;
  group_count constant integer := cardinality(group_topics);
  duplicate_flags boolean[];
  conflict_scopes bigint[];
  seqs bigint[];
  dead_letter_handler_ids integer[];
  dead_letter_error text;
BEGIN
  LOOP
    IF expect_duplicates THEN
      duplicate_flags := private.find_duplicates(id_hashes, scopes);
    END IF;
    IF true = ANY (duplicate_flags) THEN
      conflict_scopes := private.find_id_conflicts(group_topics, group_types, group_indexes,
                                                   id_hashes, scopes, keys, payloads,
                                                   duplicate_flags);
    END IF;
    IF array_remove(conflict_scopes, NULL) <> '{}' THEN
      -- A conflicting record moves to a copy of its routing group, at the index + group_count.
      SELECT array_agg(coalesce(conflict_scope, scope) ORDER BY ordinal),
             array_agg(routing_group + group_count * (conflict_scope IS NOT NULL)::integer
                       ORDER BY ordinal)
      INTO scopes, group_indexes
      FROM unnest(scopes, conflict_scopes, group_indexes)
        WITH ORDINALITY input (scope, conflict_scope, routing_group, ordinal);
      group_topics := group_topics || group_topics;
      group_types := group_types || group_types;
      group_defects := group_defects || group_defects;
      duplicate_flags := private.find_duplicates(id_hashes, scopes);
    END IF;
    BEGIN
      FOR group_index, seqs, is_skipped, dead_letter_handler_ids, dead_letter_handlers IN
        WITH matching_handlers AS MATERIALIZED (
          -- A message with a defect or without a type matches every handler of its topic.
          SELECT h.id, h.name, h.ordered, g.routing_group::integer,
                 g.defect IS NULL AND (h.types = '{}' OR g.type IS NOT NULL)
                   AND g.routing_group <= group_count AS is_deliverable
          FROM sidepost.handlers h,
               unnest(group_topics, group_types, group_defects)
                 WITH ORDINALITY g (topic, type, defect, routing_group)
          WHERE g.topic = ANY (h.topics)
            AND (g.defect IS NOT NULL OR g.type IS NULL OR h.types = '{}' OR g.type = ANY (h.types))
        ), target_handlers AS MATERIALIZED (
          SELECT id, ordered, array_agg(routing_group) AS routing_groups
          FROM matching_handlers WHERE is_deliverable GROUP BY id, ordered
        ), inserted AS (
          INSERT INTO sidepost.inbox (
            topic, type, skipped, seq, id_hash, scope, partition, kafka_offset, occurred_at, version,
            id, key, headers, payload, @kTextFieldColumns@)
          SELECT group_topics[routing_group], group_types[routing_group],
                 routing_group <> ALL (ARRAY(SELECT DISTINCT m.routing_group
                                             FROM matching_handlers m)),
                 seq, id_hash, scope, partition, kafka_offset, occurred_at, version, id, key,
                 headers, payload, @kTextFieldColumns@
          -- In a select list unnest() streams; in FROM it would materialize every column first.
          FROM (SELECT unnest(group_indexes) AS routing_group,
                       generate_series(base_seq + 1, base_seq + cardinality(group_indexes)) AS seq,
                       unnest(id_hashes) AS id_hash, unnest(scopes) AS scope,
                       unnest(partitions) AS partition, unnest(offsets) AS kafka_offset,
                       unnest(occurred_ats) AS occurred_at, unnest(versions) AS version,
                       unnest(ids) AS id, unnest(keys) AS key, unnest(header_lists) AS headers,
                       unnest(payloads) AS payload, unnest(duplicate_flags) AS is_duplicate,
                       @kUnnestTextFieldArrays@) input
          WHERE is_duplicate IS NOT TRUE
          RETURNING seq, group_indexes[seq - base_seq] AS routing_group, skipped, topic, key,
                    coalesce(length(payload), 0) + coalesce(length(key), 0)
                    + coalesce(length(headers), 0) AS bytes
        ), queued AS (
          INSERT INTO sidepost.queue (handler, position, inbox_seq, order_key, bytes)
          SELECT h.id, seq, seq, private.compute_order_key(h.id, h.ordered, topic, key, seq), bytes
          FROM target_handlers h JOIN inserted ON routing_group = ANY (h.routing_groups)
        )
        SELECT i.routing_group, array_agg(seq), skipped,
               ARRAY(SELECT id FROM matching_handlers m
                     WHERE m.routing_group = i.routing_group AND NOT is_deliverable),
               ARRAY(SELECT name FROM matching_handlers m
                     WHERE m.routing_group = i.routing_group AND NOT is_deliverable)
        FROM inserted i GROUP BY i.routing_group, skipped
      LOOP
        stored_count := cardinality(seqs);
        IF group_index > group_count THEN
          group_index := group_index - group_count;
          dead_letter_reason := 'ID_CONFLICT';
          dead_letter_error := 'an earlier record has this id with another key, payload or type; '
            'fix the producer''s ids, or set the topic''s id_conflict_policy to drop';
        ELSE
          dead_letter_reason := coalesce(group_defects[group_index], 'TYPE_UNRESOLVED');
          dead_letter_error := coalesce(group_errors[group_index], 'the record has no type and the '
            'handler lists types; check the topic''s format or type_header');
        END IF;
        IF dead_letter_handler_ids <> '{}' THEN
          PERFORM private.insert_inbox_dead_letter(handler, seq, dead_letter_reason,
                                                   dead_letter_error, 0)
          FROM unnest(seqs) seq, unnest(dead_letter_handler_ids) handler ORDER BY seq;
        END IF;
        RETURN NEXT;
      END LOOP;
      IF FOUND THEN
        PERFORM private.notify_dispatch_queue(replica_id);
      END IF;
      RETURN;
    EXCEPTION WHEN unique_violation THEN
      IF expect_duplicates THEN
        RAISE;
      END IF;
      expect_duplicates := true;
    END;
  END LOOP;
END $$;
