-- name: CommitQueries
-- What drivers send to commit. Any other spelling costs a probe; see log_event_at_commit().
'{COMMIT,commit,COMMIT;,commit;,END,END;}'

-- name: OutboxKeyBytes
-- An outbox row's key, as it is sent.
coalesce(key_bytes, convert_to(key, 'UTF8'))

-- name: ValidTimeRange
-- The years 1 to 9999, which RFC 3339 and google.protobuf.Timestamp can represent.
BETWEEN '0001-01-01 00:00:00+00' AND '9999-12-31 23:59:59.999999+00'
