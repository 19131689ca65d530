-- Schema version 2: the expand step of release 0.2. Release 0.1.0 runs on it.

-- These two are views, so that they survive TRUNCATE and a schema-only dump. The migrator replaces
-- them: the first after each migration, the second after installing the application's API.
CREATE VIEW sidepost.schema_version AS SELECT 1 AS version, text '0.1.0' AS oldest_release;
CREATE VIEW sidepost.installed_api AS SELECT text '0.1.0' AS release, NULL::text AS revision;

-- The SHA-256 of the migration's text; NULL if release 0.1.0 applied it.
ALTER TABLE sidepost.migrations ADD checksum text;

-- The revision of the private functions that the replica calls; NULL for release 0.1.0.
ALTER TABLE sidepost.replicas ADD revision text;

-- Adds OUTCOME_CONFLICT and ID_CONFLICT. The finalize step validates the existing rows.
ALTER TABLE sidepost.dead_letters
  DROP CONSTRAINT dead_letters_reason_check,
  ADD CONSTRAINT dead_letters_reason_check
    CHECK (reason IN ('RETRY_EXHAUSTED', 'REJECTED', 'DESERIALIZATION_ERROR', 'TYPE_UNRESOLVED',
                      'TYPE_MISMATCH', 'TRANSPORT_NON_RETRIABLE', 'OUTCOME_CONFLICT',
                      'ID_CONFLICT')) NOT VALID;

-- A replica that releases its shards because its circuit breaker is open sets `is_yielding` in place
-- of `attached`, and `probe_shard` while it borrows that shard. NULL for release 0.1.0.
ALTER TABLE sidepost.lanes ADD is_yielding boolean, ADD probe_shard integer;

-- An array of {worker, scope, dependency, status}: the work that the replica can or cannot do.
ALTER TABLE sidepost.replicas ADD work_status jsonb;

-- A discarded dead letter also has replayed_at, so release 0.1.0 treats it as closed.
ALTER TABLE sidepost.dead_letters ADD discarded_at timestamptz;

-- NULL means dead_letter.
ALTER TABLE sidepost.topics ADD id_conflict_policy text;

-- `erase` inserts a row when it deletes unsent log entries. The relay deletes the rows once it has
-- discarded every event in its memory.
CREATE TABLE sidepost.outbox_cancellations (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY);

-- With session_replication_role = replica the outbox's other triggers do not fire.
CREATE FUNCTION sidepost.reject_unlogged_insert() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE TRIGGER reject_unlogged_insert BEFORE INSERT ON sidepost.outbox
FOR EACH STATEMENT EXECUTE FUNCTION sidepost.reject_unlogged_insert();
ALTER TABLE sidepost.outbox ENABLE REPLICA TRIGGER reject_unlogged_insert;

-- Log entries whose trigger fired before the commit; see outbox/log.functions.sql. A row exists only
-- inside its transaction. The trigger has the name of the outbox's, so that SET CONSTRAINTS always
-- gives both the same mode.
CREATE UNLOGGED TABLE sidepost.outbox_postponed (
  id uuid,  -- NULL for a probe.
  deliver_at timestamptz,
  bytes integer,
  ctid_hint tid,
  topic text,
  generation text NOT NULL
);
CREATE FUNCTION sidepost.log_postponed_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE CONSTRAINT TRIGGER log_row AFTER INSERT ON sidepost.outbox_postponed
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION sidepost.log_postponed_row();
ALTER TABLE sidepost.outbox_postponed ENABLE ALWAYS TRIGGER log_row;

-- A binary key. A row has `key` or this.
ALTER TABLE sidepost.outbox ADD key_bytes bytea;
-- The outbox's trigger reads the version with the application's privileges.
GRANT SELECT ON sidepost.schema_version TO PUBLIC;

-- Has a row while the relay repairs a reset of outbox_positions; see relay/repair.functions.sql.
CREATE TABLE sidepost.relay_repair (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  reset_after timestamptz NOT NULL,  -- Entries with a later committed_at were logged after the reset.
  reused_end bigint NOT NULL,        -- Their positions are below this.
  position_offset bigint NOT NULL,   -- Added to each of those positions.
  next_position bigint               -- The first to move; NULL until the sequence is advanced.
);
