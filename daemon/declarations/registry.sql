-- name: RegisterTopology
SELECT private.register_topology($1, $2::jsonb, $3, $4, $5, $6)

-- name: RegisterTopologyInScript
PERFORM private.register_topology({}, {});

-- name: UnregisterReplica
SELECT private.unregister_replica($1)

-- name: ReconcileDeclarations
SELECT private.reconcile_declarations($1) AS is_registered

-- name: ReadTopics
SELECT name, @kTopicSettingColumns@ FROM sidepost.topics

-- name: FindReplicaDeclaringTopic
-- $1: a topic; $2: the replicas to consider.
SELECT FROM sidepost.topics t, sidepost.declarations d, private.live_replicas r
WHERE t.name = $1 AND d.kind = 'topic' AND d.name = $1
  AND (d.body ->> 'format', d.body ->> 'partitioner') = (t.format, t.partitioner)
  AND d.id = ANY (r.declarations) AND r.id = ANY ($2)
LIMIT 1
