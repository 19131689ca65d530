-- `message` stores a copy of the row, so that the dead letter outlives the row's retention.
CREATE FUNCTION private.insert_outbox_dead_letter(outbox_id uuid, reason text, error text,
                                                  attempts integer)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO sidepost.dead_letters (direction, id_hash, event_id, topic, type, key,
                                     correlation_id, reason, error, attempts, message)
  SELECT 'outbox', o.id, o.id, o.topic, o.type, @kOutboxKeyBytes@, o.correlation_id,
         reason, error, attempts, to_jsonb(o)
  FROM sidepost.outbox o WHERE o.id = outbox_id;
END $$;

-- The caller deletes the queue row, if there is one.
CREATE FUNCTION private.insert_inbox_dead_letter(handler_id integer, inbox_seq bigint, reason text,
                                                 error text, attempts integer,
                                                 failure_times timestamptz[] DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO sidepost.dead_letters (direction, handler, id_hash, event_id, topic, type, key,
                                     correlation_id, reason, error, attempts, failure_times,
                                     message)
  SELECT 'inbox', h.name, i.id_hash, i.id, i.topic, i.type, i.key, i.correlation_id, reason, error,
         attempts, failure_times, to_jsonb(i)
  FROM sidepost.inbox i, sidepost.handlers h WHERE i.seq = inbox_seq AND h.id = handler_id;
END $$;
