-- name: StoreMessages
-- The placeholder takes the named arguments of MessageBatch::VisitColumns(), from $3.
SELECT group_index, stored_count, is_skipped, dead_letter_handlers, dead_letter_reason
FROM private.store_messages(replica_id => $1, expect_duplicates => $2, {})
