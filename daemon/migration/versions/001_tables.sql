-- Schema version 1: the tables of release 0.1.0.

CREATE TABLE sidepost.migrations (
  version integer PRIMARY KEY,
  applied_at timestamptz NOT NULL DEFAULT now()
);

-- Functions that a column default or an index depends on.

CREATE FUNCTION sidepost.random_token() RETURNS bigint LANGUAGE sql
RETURN (random() * 4503599627370495)::bigint;

CREATE FUNCTION sidepost.key_hash(key bytea) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended(encode(key, 'escape') COLLATE "C", 0);

-- Tables of declarations/.

-- Has one row.
CREATE TABLE sidepost.service (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  name text NOT NULL,
  outbox_paused boolean NOT NULL DEFAULT false
);

-- Every version of a route, topic or handler that a topology file has declared. A higher id was
-- first declared later. A declaration made by `migrate` belongs to no replica, so it is live until
-- `pending_until` or until a replica declares it.
CREATE TABLE sidepost.declarations (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  kind text NOT NULL CHECK (kind IN ('route', 'topic', 'handler')),
  name text NOT NULL,
  body jsonb NOT NULL,
  pending_until timestamptz
);
CREATE INDEX ON sidepost.declarations (kind, name);

CREATE TABLE sidepost.routes (
  type text COLLATE "C" PRIMARY KEY,
  topic text NOT NULL
);

-- A topic without a row has the default settings.
CREATE TABLE sidepost.topics (
  name text PRIMARY KEY,
  partitions integer,
  replication_factor integer,
  format text NOT NULL,
  partitioner text NOT NULL,
  id_header text NOT NULL,
  type_header text NOT NULL
);

CREATE SEQUENCE sidepost.handler_ids AS integer;

CREATE TABLE sidepost.handlers (
  id integer PRIMARY KEY DEFAULT nextval('sidepost.handler_ids'),
  name text NOT NULL UNIQUE,
  topics text[] NOT NULL,
  types text[] NOT NULL,  -- An empty array matches every record.
  ordered boolean NOT NULL,
  paused boolean NOT NULL DEFAULT false,
  -- Incremented after queue rows are changed or deleted, which invalidates prefetched rows.
  generation bigint NOT NULL DEFAULT 0
);

-- Tables of replica/.

CREATE TABLE sidepost.replicas (
  id text PRIMARY KEY,
  host text NOT NULL,
  version text NOT NULL,
  declarations bigint[] NOT NULL,
  started_at timestamptz NOT NULL DEFAULT now(),
  seen_at timestamptz NOT NULL DEFAULT now(),
  -- The start of the current uninterrupted series of heartbeats.
  steady_since timestamptz NOT NULL DEFAULT now(),
  -- A copy of the replica's /health, for `sidepost status`.
  health text NOT NULL DEFAULT 'healthy',
  problems text[] NOT NULL DEFAULT '{}'
) WITH (fillfactor = 20);

-- A crash or a failover empties an unlogged table, even if a pooler hides the event from clients.
-- A worker that reads a different token must discard its cached state.
CREATE UNLOGGED TABLE sidepost.epoch (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  token bigint NOT NULL
);

CREATE TABLE sidepost.leases (
  name text COLLATE "C" PRIMARY KEY,
  replica text NOT NULL,
  -- Changes at each acquisition, so that a delayed write by the same replica is fenced too.
  term bigint NOT NULL,
  expires_at timestamptz NOT NULL
) WITH (fillfactor = 20);

-- Tables of outbox/.

-- The data path never updates a row. outbox_log records the commit order.
CREATE TABLE sidepost.outbox (
  id uuid PRIMARY KEY,
  type text NOT NULL,
  payload text,
  payload_bytes bytea,
  key text COLLATE "C",
  topic text NOT NULL,
  headers jsonb,
  version integer NOT NULL,
  occurred_at timestamptz NOT NULL,
  correlation_id text COLLATE "C" NOT NULL,
  causation_id text,
  traceparent text,
  tracestate text,
  baggage text,
  target_consumer text,
  deliver_at timestamptz,
  tombstone boolean NOT NULL,
  created_at timestamptz NOT NULL
);
CREATE INDEX ON sidepost.outbox (key, created_at) WHERE key IS NOT NULL;
CREATE INDEX ON sidepost.outbox (correlation_id);

-- A trigger function is declared here, and gets its body from the API files in the same transaction.
CREATE FUNCTION sidepost.complete_outbox_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE TRIGGER complete_row BEFORE INSERT ON sidepost.outbox
FOR EACH ROW EXECUTE FUNCTION sidepost.complete_outbox_row();

CREATE FUNCTION sidepost.log_outbox_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE CONSTRAINT TRIGGER log_row AFTER INSERT ON sidepost.outbox DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION sidepost.log_outbox_row();

-- Not owned by a column, so that TRUNCATE ... RESTART IDENTITY does not reset it.
CREATE SEQUENCE sidepost.outbox_positions CACHE 1;

-- The send order. A replay appends another entry with the same id.
CREATE TABLE sidepost.outbox_log (
  position bigint PRIMARY KEY DEFAULT nextval('sidepost.outbox_positions'),
  id uuid NOT NULL,
  committed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  bytes integer NOT NULL,  -- The size of the outbox row's payload, headers and baggage.
  row_place tid,           -- The outbox row's ctid. Only a hint: a dump or a rewrite moves rows.
  topic text NOT NULL
);
CREATE INDEX ON sidepost.outbox_log (id);

-- Events that are appended to outbox_log at `deliver_at`. `turn` orders those with equal times.
CREATE TABLE sidepost.outbox_delayed (
  deliver_at timestamptz NOT NULL,
  turn bigint GENERATED ALWAYS AS IDENTITY,
  id uuid NOT NULL,
  PRIMARY KEY (deliver_at, turn)
);
CREATE INDEX ON sidepost.outbox_delayed (id);

-- Unsent log entries behind the cursor: their topic is failing, or earlier entries are parked. An
-- entry with `due_at` failed individually, and blocks its key until that time.
CREATE TABLE sidepost.outbox_parked (
  topic text COLLATE "C" NOT NULL,
  position bigint NOT NULL,
  attempts integer NOT NULL DEFAULT 0,
  due_at timestamptz,
  last_error text,
  PRIMARY KEY (topic, position)
);
CREATE INDEX ON sidepost.outbox_parked (due_at) WHERE due_at IS NOT NULL;

-- The table of relay/.

-- The log positions that are not settled. The row with the highest revision is current; updating
-- one row instead would grow a chain of row versions while an old snapshot is open.
CREATE TABLE sidepost.relay_cursor (
  revision bigint PRIMARY KEY,
  unsettled int8multirange NOT NULL,
  -- The highest position that was read, and its committed_at.
  last_read bigint NOT NULL DEFAULT 0,
  last_read_at timestamptz
);
ALTER TABLE sidepost.relay_cursor ALTER unsettled SET STORAGE EXTERNAL;
INSERT INTO sidepost.relay_cursor (revision, unsettled) VALUES (1, '{[1,)}');

-- Tables of inbox/.

-- Not owned by a column, so that TRUNCATE ... RESTART IDENTITY does not reset it.
CREATE SEQUENCE sidepost.queue_positions;

-- The data path never updates a row. `queue` has a row for each handler that has yet to finish it.
CREATE TABLE sidepost.inbox (
  seq bigint PRIMARY KEY,  -- Also the position of the queue rows that intake inserts.
  id_hash uuid NOT NULL,   -- The id if that is a UUID, else a hash of it.
  scope bigint NOT NULL,   -- A hash of the topic and the source.
  kafka_offset bigint NOT NULL,
  occurred_at timestamptz NOT NULL,
  received_at timestamptz NOT NULL DEFAULT now(),
  partition integer NOT NULL,
  version integer NOT NULL,
  skipped boolean NOT NULL DEFAULT false,  -- No handler matched its type.
  erased boolean NOT NULL DEFAULT false,
  id text NOT NULL,
  topic text NOT NULL,
  type text,
  correlation_id text COLLATE "C",
  causation_id text,
  target_consumer text,
  traceparent text,
  tracestate text,
  baggage text,
  key bytea,
  headers bytea,  -- In the encoding of message/header_codec.h.
  payload bytea,
  UNIQUE (id_hash, scope)
);
CREATE INDEX ON sidepost.inbox (sidepost.key_hash(key), seq) WHERE key IS NOT NULL;
CREATE INDEX ON sidepost.inbox (correlation_id) WHERE correlation_id IS NOT NULL;

-- Rows with equal `order_key` are delivered one at a time, by position. Its low bits are the shard.
CREATE TABLE sidepost.queue (
  position bigint NOT NULL,
  inbox_seq bigint NOT NULL,  -- Differs from the position only for a replay.
  order_key bigint NOT NULL,
  nonce bigint NOT NULL DEFAULT sidepost.random_token(),  -- In the token; changes with each attempt.
  handler integer NOT NULL,
  bytes integer NOT NULL,                    -- The size of the payload, key and headers.
  attempts integer NOT NULL DEFAULT 0,       -- Failed attempts.
  interruptions integer NOT NULL DEFAULT 0,  -- Streams that broke while it was in flight.
  last_error text,
  failure_times timestamptz[],               -- The end times of the last ten failed attempts.
  PRIMARY KEY (handler, position)
) WITH (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 10000,
        vacuum_truncate = false);
-- `+ 0` keeps the planner from using this index for a lookup by position while the table is empty.
CREATE INDEX ON sidepost.queue (order_key, (position + 0));
CREATE INDEX ON sidepost.queue (inbox_seq) WHERE inbox_seq <> position;
-- Failed messages. One blocks its key also while its next attempt is in flight, when it has no row
-- in `holds`. `+ 0` keeps other queries off this index.
CREATE INDEX ON sidepost.queue ((handler + 0), position) WHERE attempts > 0 OR last_error IS NOT NULL;

-- A key whose first message, at `position`, waits for its next attempt. Only the shard's owner may
-- delete a hold, since it must then scan the key again. Others release a key by setting `due_at`.
CREATE TABLE sidepost.holds (
  order_key bigint NOT NULL,
  position bigint NOT NULL,
  due_at timestamptz NOT NULL,
  handler integer NOT NULL,
  PRIMARY KEY (handler, order_key)
) WITH (vacuum_truncate = false);
-- `+ 0` keeps the planner from using this index for a lookup by key.
CREATE INDEX ON sidepost.holds ((handler + 0), due_at);

-- Successful deliveries. A replay adds another row.
CREATE TABLE sidepost.finished (
  inbox_seq bigint NOT NULL,
  finished_at timestamptz NOT NULL DEFAULT now(),
  handler integer NOT NULL,
  attempts integer NOT NULL,  -- Including the successful one.
  last_error text,
  failure_times timestamptz[]
);
CREATE INDEX ON sidepost.finished (inbox_seq);
-- If a publication FOR ALL TABLES exists, which is Debezium's default, Postgres refuses to delete
-- from a table that has neither a replica identity nor a primary key.
ALTER TABLE sidepost.finished REPLICA IDENTITY FULL;

-- The next offset to store, for each partition. It is updated in the transaction that stores the
-- records, so a database that has lost its last commits fetches them again.
CREATE TABLE sidepost.offsets (
  next_offset bigint NOT NULL,
  seed bigint NOT NULL,  -- The start offset.
  created_at timestamptz NOT NULL DEFAULT now(),
  partition integer NOT NULL,
  topic text COLLATE "C" NOT NULL,
  cluster_id text COLLATE "C" NOT NULL,
  topic_id text COLLATE "C" NOT NULL,  -- Changes when the topic is recreated.
  PRIMARY KEY (topic, cluster_id, topic_id, partition)
) WITH (fillfactor = 20);

-- The table of dead_letters/.

-- Messages that could not be sent or handled.
CREATE TABLE sidepost.dead_letters (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  failed_at timestamptz NOT NULL DEFAULT now(),
  replayed_at timestamptz,
  id_hash uuid NOT NULL,  -- The outbox row's id, or the inbox row's id_hash.
  attempts integer NOT NULL,
  erased boolean NOT NULL DEFAULT false,
  direction text NOT NULL CHECK (direction IN ('outbox', 'inbox')),
  handler text CHECK ((handler IS NULL) = (direction = 'outbox')),
  reason text NOT NULL CHECK (reason IN ('RETRY_EXHAUSTED', 'REJECTED', 'DESERIALIZATION_ERROR',
                                         'TYPE_UNRESOLVED', 'TYPE_MISMATCH',
                                         'TRANSPORT_NON_RETRIABLE')),
  error text NOT NULL,
  event_id text NOT NULL,
  topic text NOT NULL,
  type text,
  key bytea,
  correlation_id text COLLATE "C",
  failure_times timestamptz[],  -- Copied from the queue row.
  message jsonb NOT NULL  -- A copy of the outbox or inbox row, which retention may delete.
);
CREATE INDEX ON sidepost.dead_letters (failed_at);
CREATE INDEX ON sidepost.dead_letters (id_hash);
CREATE INDEX ON sidepost.dead_letters (sidepost.key_hash(key));
CREATE INDEX ON sidepost.dead_letters (correlation_id);
CREATE INDEX ON sidepost.dead_letters (id) INCLUDE (direction)
WHERE replayed_at IS NULL AND NOT erased;

-- Postgres compresses rows above 2 KB. Inserting them takes about four times as long with pglz as
-- with LZ4, which a server may have been built without.
DO $$
BEGIN
  ALTER TABLE sidepost.outbox ALTER payload SET COMPRESSION lz4,
                              ALTER payload_bytes SET COMPRESSION lz4;
  ALTER TABLE sidepost.inbox ALTER payload SET COMPRESSION lz4;
  ALTER TABLE sidepost.dead_letters ALTER message SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
  NULL;
END $$;

-- The table of dispatch/.

-- Shard ownership, for each handler and replica.
CREATE TABLE sidepost.lanes (
  handler integer NOT NULL REFERENCES sidepost.handlers ON DELETE CASCADE,
  -- The replica's dispatch lease. Deleting the lease releases the shards.
  lease text COLLATE "C" NOT NULL REFERENCES sidepost.leases ON DELETE CASCADE,
  attached boolean NOT NULL,  -- The replica's application accepts deliveries.
  types text[] NOT NULL,      -- The handler's types in the replica's topology file.
  owned bigint NOT NULL,      -- A mask with one bit for each shard.
  PRIMARY KEY (handler, lease)
);

-- The table of actions/.

-- The audit log of every operator action, dry runs included.
CREATE TABLE sidepost.replays (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  at timestamptz NOT NULL DEFAULT now(),
  affected bigint NOT NULL,
  dry_run boolean NOT NULL,
  action text NOT NULL,
  by text NOT NULL,
  why text NOT NULL,
  request jsonb NOT NULL
);
