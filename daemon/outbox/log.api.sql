-- Runs at commit, when the transaction holds all its locks, so positions follow commit order. It
-- has the owner's privileges and the caller's search_path, so every name in it is qualified.
--
-- SET CONSTRAINTS can make it run earlier, but not while the current query is COMMIT, or NULL as in
-- the implicit commit of the extended protocol. The setting is tested first because current_query()
-- copies the query, which may hold the values of many rows.
CREATE OR REPLACE FUNCTION sidepost.log_outbox_row() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  is_notified pg_catalog.bool;
BEGIN
  IF NEW.deliver_at IS NOT NULL
     OR pg_catalog.current_setting('sidepost_log.state', true) OPERATOR(pg_catalog.<>) ''
     OR pg_catalog.current_query() OPERATOR(pg_catalog.<>) ALL (@kCommitQueries@) THEN
    PERFORM private.log_event_at_commit(
      ROW(NEW.id, NEW.deliver_at, private.compute_outbox_bytes(NEW), NEW.ctid, NEW.topic, ''));
    RETURN NULL;
  END IF;
  INSERT INTO sidepost.outbox_log (id, topic, bytes, row_place)
  VALUES (NEW.id, NEW.topic, private.compute_outbox_bytes(NEW), NEW.ctid);
  is_notified := private.notify_relay();
  RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION sidepost.log_outbox_row() FROM PUBLIC;

-- A sequential scan would take a predicate lock on the whole table in a SERIALIZABLE transaction.
CREATE OR REPLACE FUNCTION sidepost.log_postponed_row() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
  DELETE FROM sidepost.outbox_postponed WHERE ctid = NEW.ctid;
  IF NEW.id IS NOT NULL THEN
    PERFORM private.log_event_at_commit(NEW);
  ELSIF current_setting('sidepost_log.state', true) IS DISTINCT FROM 'committing' THEN
    -- The probe fired immediately.
    SET CONSTRAINTS sidepost.log_row DEFERRED;
    PERFORM set_config('sidepost_log.state', gen_random_uuid()::text, true);
  END IF;
  RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION sidepost.log_postponed_row() FROM PUBLIC;

-- With session_replication_role = replica, log_row does not fire and the event would never be sent.
-- A logical replication worker, which copies the log too, has no current query. The setting is
-- tested because ALTER TABLE ... ENABLE TRIGGER ALL makes this trigger fire in ordinary sessions.
CREATE OR REPLACE FUNCTION sidepost.reject_unlogged_insert() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('session_replication_role') = 'replica' AND current_query() IS NOT NULL THEN
    RAISE 'an event cannot be published with session_replication_role = replica'
      USING ERRCODE = 'object_not_in_prerequisite_state',
            HINT = 'Run SET LOCAL session_replication_role = origin before publishing.';
  END IF;
  RETURN NULL;
END $$;
