-- name: ExchangeWorkStatus
-- Stores the statuses of replica $1, and returns the other replicas that are healthy for each unit
-- of work. $2, $3, $4: workers, scopes and failed dependencies; $5: the maximum heartbeat age.
WITH input AS (
  SELECT coalesce(jsonb_agg(jsonb_build_object(
           'worker', worker, 'scope', scope, 'dependency', dependency,
           'status', CASE WHEN dependency IS NULL THEN 'healthy' ELSE 'unhealthy' END)),
         '[]') AS work_status
  FROM unnest($2::text[], $3::text[], $4::text[]) AS statuses (worker, scope, dependency)
), stored AS (
  UPDATE sidepost.replicas r SET work_status = input.work_status FROM input
  WHERE r.id = $1 AND r.work_status IS DISTINCT FROM input.work_status
)
SELECT worker, scope, array_agg(id) AS replica_ids
FROM (
  -- A failure of a whole worker applies to each of its scopes.
  SELECT r.id, s.worker, s.scope, s.status,
         bool_or(s.scope = '' AND s.status <> 'healthy') OVER (PARTITION BY r.id, s.worker)
           AS has_worker_failed
  FROM sidepost.replicas r,
       jsonb_to_recordset(r.work_status) AS s (worker text, scope text, status text)
  WHERE r.id <> $1 AND r.seen_at BETWEEN clock_timestamp() - $5::interval
                                     AND clock_timestamp() + $5::interval
) peer_statuses
WHERE status = 'healthy' AND NOT has_worker_failed
GROUP BY worker, scope
