-- Events per second, from a sample of the latest `sample_limit` events. `sample_size` is its actual
-- size, `earliest_time` the time of its oldest event, and `recent_count` the number in the last 10
-- seconds. The window is 10 seconds, or the sample's time span if it is full and that is shorter.
CREATE FUNCTION private.compute_event_rate(recent_count numeric, sample_size numeric,
                                           sample_limit integer, earliest_time timestamptz)
RETURNS double precision LANGUAGE sql STABLE
RETURN recent_count / CASE WHEN sample_size < sample_limit THEN 10
  ELSE least(10, greatest(0.001, date_part('epoch', now() - earliest_time))) END;
