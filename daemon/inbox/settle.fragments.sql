-- A message is finished by moving its row from `queue` to `finished`. Three statements do that,
-- each with its own locking: sidepost.ack waits for the row lock, the BulkFinish statement skips
-- rows that have an xmax, and settle_attempt() locks with SKIP LOCKED. All three have the form
--
--   WITH deleted AS (DELETE FROM sidepost.queue ... RETURNING <FinishedQueueColumns>)
--   <InsertFinishedFromDeleted>

-- name: FinishedQueueColumns
inbox_seq, handler, attempts, last_error, failure_times

-- name: InsertFinishedFromDeleted
-- queue.attempts counts failed attempts; finished.attempts includes the successful one.
INSERT INTO sidepost.finished (inbox_seq, handler, attempts, last_error, failure_times)
SELECT inbox_seq, handler, attempts + 1, last_error, failure_times FROM deleted
