-- The size and age of each backlog, at a cost that is independent of its size. The gauges and
-- `status` both call these functions.

-- Counts the rows of `source_query`, which returns (position, label) and has an index on position.
-- The first 10,000 rows are counted exactly. The remaining positions are divided into 40 equal
-- ranges, and each range's row count is extrapolated from the density of its first 200 rows.
CREATE FUNCTION private.estimate_row_counts(source_query text)
RETURNS TABLE (label text, row_count bigint, first_position bigint, estimated boolean)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  exact_count bigint := 0;
  last_counted_position bigint;
  label_count record;
BEGIN
  FOR label_count IN EXECUTE format(
    'SELECT label, count(*) AS row_count, min(position) AS first_position,
            max(position) AS last_position
     FROM (SELECT position, label FROM (%s) s (position, label) ORDER BY position LIMIT 10000) s
     GROUP BY label',
    source_query)
  LOOP
    exact_count := exact_count + label_count.row_count;
    last_counted_position := greatest(last_counted_position, label_count.last_position);
    RETURN QUERY SELECT label_count.label, label_count.row_count, label_count.first_position, false;
  END LOOP;
  IF exact_count < 10000 THEN
    RETURN;
  END IF;
  RETURN QUERY EXECUTE format($estimate$
    WITH source (position, label) AS NOT MATERIALIZED (%s),
    ranges AS MATERIALIZED (
      SELECT ($1 + div((last_position - $1) * range_index, 40))::bigint AS lower_bound,
             ($1 + div((last_position - $1) * (range_index + 1), 40))::bigint AS upper_bound
      FROM (SELECT position::numeric AS last_position FROM source
            ORDER BY position DESC LIMIT 1) last_row,
           generate_series(0, 39) range_index
    ),
    samples AS (
      SELECT label, label_size, label_min, sum(label_size) OVER same_range AS sample_size,
             min(label_min) OVER same_range AS sample_min,
             max(label_max) OVER same_range AS sample_max, range_max
      FROM ranges,
        LATERAL (SELECT position::numeric AS range_max FROM source
                 WHERE position > lower_bound AND position <= upper_bound
                 ORDER BY position DESC LIMIT 1) last_row,
        LATERAL (SELECT label, count(*) AS label_size, min(position) AS label_min,
                        max(position) AS label_max
                 FROM (SELECT position, label FROM source
                       WHERE position > lower_bound AND position <= upper_bound
                       ORDER BY position LIMIT 200) s GROUP BY label) sample
      WINDOW same_range AS (PARTITION BY lower_bound)
    )
    SELECT label,
           round(sum(label_size / sample_size * CASE WHEN sample_max = range_max THEN sample_size
             ELSE 1 + (sample_size - 1) * (range_max - sample_min)
                      / (sample_max::numeric - sample_min) END))::bigint,
           min(label_min), bool_or(sample_max < range_max)
    FROM samples GROUP BY label
    $estimate$, source_query) USING last_counted_position;
END $$;

-- The attributes are named after the fields of Backlog in admin.proto.
CREATE TYPE private.backlog AS (
  name text, backlog bigint, estimated boolean, oldest_age interval, held_keys bigint,
  oldest_held_age interval
);

-- Returns one row for each topic that has a route or unsent events.
CREATE FUNCTION private.list_outbox_backlogs() RETURNS SETOF private.backlog
LANGUAGE plpgsql STABLE AS $$
DECLARE
  unsettled constant int8multirange := private.get_unsettled_positions();
  tail_start constant bigint := (SELECT lower(r) FROM unnest(unsettled) r WHERE upper_inf(r));
BEGIN
  RETURN QUERY
  WITH RECURSIVE parked_topics (topic) AS (
    SELECT min(topic) FROM sidepost.outbox_parked
    UNION ALL
    SELECT (SELECT min(p.topic) FROM sidepost.outbox_parked p WHERE p.topic > parked_topics.topic)
    FROM parked_topics WHERE topic IS NOT NULL
  ),
  partial_counts AS (
    SELECT * FROM private.estimate_row_counts(
      format('SELECT position, topic FROM sidepost.outbox_log WHERE position >= %L::bigint', tail_start))
    UNION ALL
    SELECT bounded_range.* FROM unnest(unsettled) r,
      LATERAL (SELECT topic, count(*), min(position), false FROM sidepost.outbox_log
               WHERE position >= lower(r) AND position < upper(r) GROUP BY topic) bounded_range
    UNION ALL
    SELECT t.* FROM (SELECT topic FROM parked_topics WHERE topic IS NOT NULL OFFSET 0) p,
      private.estimate_row_counts(format(
        'SELECT position, topic COLLATE "default" FROM sidepost.outbox_parked WHERE topic = %L',
        p.topic COLLATE "default")) t
    UNION ALL
    SELECT topic, 0, NULL, false FROM sidepost.routes
  ),
  topic_counts AS (
    SELECT label, sum(row_count)::bigint AS row_count, min(first_position) AS first_position,
           bool_or(estimated) AS estimated
    FROM partial_counts GROUP BY label
  )
  SELECT label, row_count, estimated,
         now() - (SELECT committed_at FROM sidepost.outbox_log
                  WHERE position = topic_counts.first_position),
         held.key_count,
         now() - (SELECT committed_at FROM sidepost.outbox_log WHERE position = held.first_position)
  FROM topic_counts,
    LATERAL (SELECT count(*) AS key_count, min(position) AS first_position
             FROM sidepost.outbox_parked WHERE topic = label AND due_at IS NOT NULL) held
  ORDER BY label;
END $$;

-- Queue rows store no time. This returns the message's received_at, or for a replayed message the
-- time of the most recent replay, as an approximation.
CREATE FUNCTION private.get_enqueue_time(handler_id integer, queue_position bigint)
RETURNS timestamptz LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
  RETURN (
    SELECT greatest(
      (SELECT received_at FROM sidepost.inbox WHERE seq = inbox_seq),
      (SELECT at FROM sidepost.replays
       WHERE inbox_seq <> position AND action = 'replay' AND NOT dry_run AND affected > 0
       ORDER BY id DESC LIMIT 1))
    FROM sidepost.queue WHERE handler = handler_id AND position = queue_position);
END $$;

CREATE FUNCTION private.list_handler_backlogs() RETURNS SETOF private.backlog
LANGUAGE plpgsql STABLE AS $$
DECLARE
  handler_row record;
  result private.backlog;
BEGIN
  FOR handler_row IN SELECT id, name FROM sidepost.handlers ORDER BY name LOOP
    SELECT handler_row.name, coalesce(sum(row_count), 0), coalesce(bool_or(estimated), false),
           now() - private.get_enqueue_time(handler_row.id, min(first_position)), 0, NULL
    INTO result
    FROM private.estimate_row_counts(
      'SELECT position, ''''::text FROM sidepost.queue WHERE handler = ' || handler_row.id);
    IF result.backlog > 0 THEN
      SELECT coalesce(sum(row_count), 0),
             now() - private.get_enqueue_time(handler_row.id, min(first_position))
      INTO result.held_keys, result.oldest_held_age
      FROM private.estimate_row_counts(
        'SELECT position, ''''::text FROM private.failed_in_queue WHERE handler_id = '
        || handler_row.id);
    END IF;
    RETURN NEXT result;
  END LOOP;
END $$;

CREATE FUNCTION private.count_pending_dead_letters(OUT outbox_count bigint, OUT inbox_count bigint)
LANGUAGE sql STABLE AS $$
  SELECT coalesce(sum(row_count) FILTER (WHERE label = 'outbox'), 0),
         coalesce(sum(row_count) FILTER (WHERE label = 'inbox'), 0)
  FROM private.estimate_row_counts(
    'SELECT id, direction FROM sidepost.dead_letters WHERE @kIsPendingDeadLetter@')
$$;
