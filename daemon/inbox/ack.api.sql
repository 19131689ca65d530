-- Returns true if this transaction has deleted the token's queue row, so that its commit finishes
-- the message. Returns false if the token is stale; the caller must then make no changes.
CREATE OR REPLACE FUNCTION sidepost.ack(token text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
  attempt constant record := private.parse_token(token);
  finished_seq bigint;
  is_lock_acquired boolean;
BEGIN
  WITH deleted AS (
    DELETE FROM sidepost.queue q
    WHERE q.handler = attempt.handler AND q.position = attempt.queue_position
      AND q.nonce = attempt.nonce
    RETURNING @kFinishedQueueColumns@
  )
  @kInsertFinishedFromDeleted@
  RETURNING inbox_seq INTO finished_seq;
  IF NOT FOUND THEN
    RETURN false;
  END IF;
  -- The lock key exposes this transaction's start time to `sidepost status` through pg_locks;
  -- pg_stat_activity hides it from other roles.
  is_lock_acquired := pg_try_advisory_xact_lock_shared(
    (@kAckLockClass@::bigint << 32) + floor(date_part('epoch', now()))::bigint);
  PERFORM private.set_causation_context(finished_seq, attempt.span);
  RETURN true;
END $$;
REVOKE ALL ON FUNCTION sidepost.ack(text) FROM PUBLIC;
