-- The parameters that Filter::BuildStatement() binds. A NULL filter field matches every row.

-- name: FilterDirection
$1
-- name: FilterHandler
$2
-- name: FilterType
$3
-- name: FilterReason
$4
-- name: FilterIdHash
$5
-- name: FilterKey
$6
-- name: FilterCorrelationId
$7
-- name: FilterTopic
$8
-- name: FilterFrom
$9
-- name: FilterTo
$10
-- name: FilterKeyText
-- The key as text, or NULL if it is not valid text.
$11

-- name: Arg1
-- The statement's own parameters follow the filter's.
$12
-- name: Arg2
$13
-- name: Arg3
$14
-- name: Arg4
$15
-- name: Arg5
$16

-- name: CommonFilterConditions
-- The columns that have the same name and type in every filtered table.
(@kFilterType@ IS NULL OR type = @kFilterType@)
AND (@kFilterCorrelationId@ IS NULL OR correlation_id = @kFilterCorrelationId@)
AND (@kFilterTopic@ IS NULL OR topic = @kFilterTopic@)

-- name: HashedKeyCondition
-- For a table with an index on key_hash(key).
(@kFilterKey@ IS NULL
 OR sidepost.key_hash(key) = (SELECT sidepost.key_hash(@kFilterKey@)) AND key = @kFilterKey@)

-- name: MatchingDeadLetters
-- This and the next two define the CTE `matching`. If a selective index serves the filter,
-- `sort_key` is an expression, so that ORDER BY sort_key cannot choose a scan of the primary key.
matching AS NOT MATERIALIZED (
  SELECT CASE WHEN num_nonnulls(@kFilterIdHash@, @kFilterKey@, @kFilterCorrelationId@) > 0
              THEN id + 0 ELSE id END AS sort_key, *
  FROM sidepost.dead_letters
  WHERE (@kFilterDirection@ IS NULL OR direction = @kFilterDirection@)
    AND (@kFilterHandler@ IS NULL OR handler = @kFilterHandler@)
    AND (@kFilterReason@ IS NULL OR reason = @kFilterReason@)
    AND (@kFilterIdHash@ IS NULL OR id_hash = @kFilterIdHash@)
    AND @kHashedKeyCondition@
    AND @kCommonFilterConditions@
    AND (@kFilterFrom@ IS NULL OR failed_at >= @kFilterFrom@)
    AND (@kFilterTo@ IS NULL OR failed_at < @kFilterTo@)
)

-- name: MatchingInbox
matching AS NOT MATERIALIZED (
  SELECT * FROM (
    SELECT CASE WHEN @kFilterKey@ IS NULL
                     AND num_nonnulls(@kFilterIdHash@, @kFilterCorrelationId@) > 0
                THEN seq + 0 ELSE seq END AS sort_key, *
    FROM sidepost.inbox) i
  WHERE @kFilterDirection@ IS DISTINCT FROM 'outbox'
    AND (@kFilterIdHash@ IS NULL OR id_hash = @kFilterIdHash@)
    AND @kHashedKeyCondition@
    AND @kCommonFilterConditions@
    AND (@kFilterFrom@ IS NULL OR received_at >= @kFilterFrom@
         AND sort_key >= (SELECT private.find_inbox_seq_at(@kFilterFrom@ - interval '10 seconds')))
    AND (@kFilterTo@ IS NULL OR received_at < @kFilterTo@
         AND sort_key < (SELECT private.find_inbox_seq_at(@kFilterTo@ + interval '10 seconds')))
)

-- name: MatchingOutbox
-- One branch for each key column: unlike OR, that keeps the indexes' order by created_at.
matching AS NOT MATERIALIZED (
  SELECT * FROM (SELECT false AS is_binary_branch, * FROM sidepost.outbox
                 UNION ALL SELECT true, * FROM sidepost.outbox) o
  WHERE @kFilterDirection@ IS DISTINCT FROM 'inbox'
    AND (@kFilterIdHash@ IS NULL OR id = @kFilterIdHash@)
    AND CASE WHEN is_binary_branch THEN key_bytes = @kFilterKey@
             ELSE @kFilterKey@ IS NULL OR key = @kFilterKeyText@ END
    AND @kCommonFilterConditions@
    AND (@kFilterFrom@ IS NULL OR created_at >= @kFilterFrom@)
    AND (@kFilterTo@ IS NULL OR created_at < @kFilterTo@)
)
