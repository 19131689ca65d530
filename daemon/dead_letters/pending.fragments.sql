-- name: IsPendingDeadLetter
-- The predicate of the partial index on dead_letters (id).
replayed_at IS NULL AND NOT erased

-- name: IsClosedDeadLetter
-- The predicate of the partial index dead_letters_closed. A discarded one has replayed_at too.
(replayed_at IS NOT NULL OR erased)

-- name: DeadLetterScope
-- The inbox row's scope, or 0 for the outbox: the second column of dead_letters_by_message.
coalesce((message ->> 'scope')::bigint, 0)
