-- name: RebalanceShards
SELECT handler_id, generation, is_paused, previous_shards, owned_shards, target_shards,
       newest_position, next_hold_due_in
FROM private.rebalance_shards($1, $2, $3, $4, $5, $6)
