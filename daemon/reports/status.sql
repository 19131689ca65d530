-- name: GetServiceStatus
-- The columns of each statement are named after the fields of the proto message that it fills.
SELECT now() AS at, (SELECT outbox_paused FROM sidepost.service) AS outbox_paused,
       outbox_count AS outbox_dead_letters, inbox_count AS inbox_dead_letters,
       (SELECT count(*) FROM (SELECT FROM sidepost.outbox_delayed LIMIT 100000) d) AS delayed,
       (SELECT private.compute_event_rate(
          count(*) FILTER (WHERE received_at > now() - interval '10 seconds'), count(*), 2000,
          min(received_at))
        FROM (SELECT received_at FROM sidepost.inbox ORDER BY seq DESC LIMIT 2000) i
       ) AS receive_rate
FROM private.count_pending_dead_letters()

-- name: ListReplicas
SELECT id, host, version, started_at, seen_at, health, problems,
       id IN (SELECT id FROM private.live_replicas) AS live,
       EXISTS (SELECT FROM sidepost.leases
               WHERE name = @kRelayLeaseName@ AND replica = r.id AND expires_at > now()) AS relay,
       ARRAY(SELECT h.name FROM sidepost.lanes l JOIN sidepost.handlers h ON h.id = l.handler
             WHERE l.lease = @kDispatchLeasePrefix@ || r.id
               AND (l.attached OR l.is_yielding) ORDER BY 1) AS attached
FROM sidepost.replicas r ORDER BY started_at

-- name: ListTopicStatuses
WITH log_sample AS MATERIALIZED (
  SELECT topic,
         count(*) FILTER (WHERE committed_at > now() - interval '10 seconds') AS recent_count,
         sum(count(*)) OVER () AS sample_size, min(min(committed_at)) OVER () AS earliest_time
  FROM (SELECT topic, committed_at FROM sidepost.outbox_log ORDER BY position DESC LIMIT 5000) l
  GROUP BY topic
)
SELECT b.*, (SELECT outbox_paused FROM sidepost.service) AS paused,
       (SELECT private.compute_event_rate(recent_count, sample_size, 5000, earliest_time)
        FROM log_sample WHERE topic = name) AS rate,
       ARRAY(SELECT type FROM sidepost.routes WHERE topic = name ORDER BY 1) AS types
FROM private.list_outbox_backlogs() b

-- name: ListHandlerStatuses
-- The rate is the maximum of two samples of `finished`: the highest seqs, and those just before the
-- head of the handler's queue, where a lagging handler finishes messages.
SELECT b.*, h.paused, h.types, h.topics,
       (SELECT count(*) FROM private.list_replicas_declaring(h.name)) AS declared_by,
       (SELECT count(*) FROM sidepost.lanes l JOIN sidepost.leases ON leases.name = l.lease
        WHERE l.handler = h.id AND (l.attached OR l.is_yielding)
          AND expires_at > now()) AS attached_to,
       (SELECT max(rate)
        FROM unnest(ARRAY[9223372036854775807,
                          (SELECT min(position) FROM sidepost.queue WHERE handler = h.id)]) end_seq,
          LATERAL (
            SELECT private.compute_event_rate(
              count(*) FILTER (WHERE handler = h.id AND finished_at > now() - interval '10 seconds'),
              count(*), 2000, min(finished_at) FILTER (WHERE handler = h.id)) AS rate
            FROM (SELECT handler, finished_at FROM sidepost.finished WHERE inbox_seq < end_seq
                  ORDER BY inbox_seq DESC LIMIT 2000) f) sample) AS rate
FROM private.list_handler_backlogs() b,
  LATERAL (SELECT id, name, paused, types, topics FROM sidepost.handlers
           WHERE name = b.name LIMIT 1) h

-- name: ListHeldKeys
-- At most $1 for each handler, and $1 for the outbox.
SELECT 'inbox' AS direction, h.name AS handler, m.topic, m.key, m.id, m.type, m.attempts,
       m.last_error, now() - private.get_enqueue_time(h.id, m.position) AS age, m.due_at
FROM sidepost.handlers h,
  LATERAL (SELECT * FROM private.held_in_inbox WHERE handler_id = h.id
           ORDER BY position LIMIT $1) m
UNION ALL
(SELECT 'outbox', NULL, topic, key, id, type, attempts, last_error, now() - stored_at, due_at
 FROM private.parked_in_outbox WHERE due_at IS NOT NULL ORDER BY topic, position LIMIT $1)
ORDER BY age DESC

-- name: ListOpenAcks
-- Transactions older than $1 that have called sidepost.ack. The queue row that one has deleted is
-- searched for among the first 1,000 of each queue, which it reaches as earlier rows finish.
SELECT a.pid, a.usename::text AS role, a.application_name AS application, m.*, transaction_age
FROM (SELECT pid, to_timestamp(min(objid::bigint) + 1) AS max_start_time FROM pg_locks
      WHERE locktype = 'advisory' AND classid = @kAckLockClass@ AND objsubid = 1
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      GROUP BY pid) l
JOIN pg_stat_activity a USING (pid)
CROSS JOIN LATERAL (SELECT now() - coalesce(a.xact_start, max_start_time) AS transaction_age) age
LEFT JOIN LATERAL (
  SELECT h.name AS handler, (SELECT id FROM sidepost.inbox WHERE seq = q.inbox_seq) AS id
  FROM sidepost.handlers h,
    LATERAL (SELECT xmax AS locker_xid, inbox_seq FROM sidepost.queue WHERE handler = h.id
             ORDER BY position LIMIT 1000) q
  WHERE q.locker_xid = a.backend_xid LIMIT 1) m ON true
WHERE transaction_age > $1
ORDER BY transaction_age DESC LIMIT 100

-- name: GetConnectionUsage
-- Of the whole server. Other roles' sessions are counted even if pg_stat_activity hides them.
SELECT (SELECT sum(numbackends)::bigint FROM pg_stat_database WHERE datid <> 0) AS connection_count,
       current_setting('max_connections')::bigint AS max_connections,
       (SELECT sum(setting::integer) FROM pg_settings
        WHERE name IN ('superuser_reserved_connections', 'reserved_connections')) AS reserved_count
