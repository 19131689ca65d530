-- Validates a row and fills in its defaults, however it was inserted. PL/pgSQL initializes each
-- expression again in every transaction that evaluates it, so the handling of rarely used columns
-- is behind one short condition.
CREATE OR REPLACE FUNCTION sidepost.complete_outbox_row() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  validation_error text := private.validate_required_columns(NEW);
  cause text[];
BEGIN
  -- set_causation_context() writes the setting.
  IF NEW.payload IS NULL OR NEW.tombstone OR current_setting('sidepost_ack.cause', true) <> ''
     OR num_nonnulls(NEW.payload_bytes, NEW.headers, NEW.occurred_at, NEW.correlation_id,
                     NEW.causation_id, NEW.traceparent, NEW.tracestate, NEW.baggage,
                     NEW.target_consumer, NEW.deliver_at, NEW.key_bytes) > 0 THEN
    IF NEW.key_bytes IS NOT NULL THEN
      PERFORM private.require_finalized_schema('a binary key');
    END IF;
    validation_error := coalesce(validation_error, private.validate_optional_columns(NEW));
    NEW.traceparent := coalesce(NEW.traceparent, NEW.headers ->> 'traceparent');
    cause := nullif(current_setting('sidepost_ack.cause', true), '')::text[];
    IF cause IS NOT NULL THEN
      NEW.causation_id := coalesce(NEW.causation_id, cause[1]);
      NEW.correlation_id := coalesce(NEW.correlation_id, cause[2]);
      IF NEW.traceparent IS NULL THEN
        NEW.traceparent := cause[3];
        NEW.tracestate := coalesce(NEW.tracestate, NEW.headers ->> 'tracestate', cause[4]);
      END IF;
      NEW.baggage := coalesce(NEW.baggage, NEW.headers ->> 'baggage', cause[5]);
    END IF;
    IF NEW.correlation_id IS NULL AND NEW.traceparent ~ '^[0-9a-f]{2}-[0-9a-f]{32}-' THEN
      NEW.correlation_id := substr(NEW.traceparent, 4, 32);
    END IF;
  END IF;
  IF validation_error IS NOT NULL THEN
    RAISE '%', validation_error USING ERRCODE = 'invalid_parameter_value';
  END IF;

  IF NEW.topic IS NULL THEN
    SELECT topic INTO NEW.topic FROM sidepost.routes WHERE type = NEW.type;
    IF NOT FOUND THEN
      RAISE 'event type % has no route', to_json(NEW.type) USING ERRCODE = 'invalid_parameter_value',
        HINT = 'List it under publish: in the topology file and start the sidecar or run `sidepost migrate`; or give a topic.';
    END IF;
  ELSIF NEW.topic !~ '^[A-Za-z0-9._-]+$' OR length(NEW.topic) > 249 OR NEW.topic IN ('.', '..') THEN
    RAISE 'topic must be 1 to 249 letters, digits, dots, dashes or underscores'
      USING ERRCODE = 'invalid_parameter_value';
  END IF;
  IF NEW.id IS NULL THEN
    NEW.id := private.generate_uuid_v7();
  END IF;
  NEW.version := coalesce(NEW.version, 1);
  NEW.occurred_at := coalesce(NEW.occurred_at, now());
  NEW.tombstone := NEW.tombstone IS TRUE;
  NEW.created_at := clock_timestamp();
  NEW.correlation_id := coalesce(NEW.correlation_id, NEW.id::text);
  RETURN NEW;
END $$;

-- One overload of publish() for each combination of the types that drivers use for payload, id and
-- headers, since Postgres casts none of them implicitly. Among overloads that differ in the type of
-- one parameter, only one can give that parameter a default.
DO $generate$
DECLARE
  payload_type text;
  id_type text;
  headers_type text;
BEGIN
  FOREACH payload_type IN ARRAY ARRAY['text', 'json', 'jsonb', 'bytea'] LOOP
    FOREACH id_type IN ARRAY ARRAY['text', 'uuid'] LOOP
      FOREACH headers_type IN ARRAY ARRAY['text', 'json', 'jsonb'] LOOP
        EXECUTE format($template$
          CREATE OR REPLACE FUNCTION sidepost.publish(
            type text, payload %1$s, %2$s key anycompatible DEFAULT NULL::text, %3$s
            topic text DEFAULT NULL, version bigint DEFAULT NULL,
            occurred_at timestamptz DEFAULT NULL, correlation_id text DEFAULT NULL,
            causation_id text DEFAULT NULL, traceparent text DEFAULT NULL,
            target_consumer text DEFAULT NULL, deliver_at timestamptz DEFAULT NULL,
            tombstone boolean DEFAULT NULL)
          RETURNS uuid LANGUAGE plpgsql AS $body$
          DECLARE
            event_id constant uuid := coalesce(id::uuid, private.generate_uuid_v7());
          BEGIN
            INSERT INTO sidepost.outbox (
              id, type, %4$s, key, key_bytes, topic, headers, version, occurred_at, correlation_id,
              causation_id, traceparent, target_consumer, deliver_at, tombstone)
            VALUES (
              event_id, type, payload, private.to_text_key(key), private.to_binary_key(key), topic,
              headers::jsonb, version, occurred_at, correlation_id, causation_id, traceparent,
              target_consumer, deliver_at, tombstone);
            RETURN event_id;
          END $body$
          $template$,
          payload_type,
          concat('id ' || nullif(id_type, 'text') || ',',
                 'headers ' || nullif(headers_type, 'text') || ','),
          concat(CASE id_type WHEN 'text' THEN 'id text DEFAULT NULL,' END,
                 CASE headers_type WHEN 'text' THEN 'headers text DEFAULT NULL,' END),
          CASE payload_type WHEN 'bytea' THEN 'payload_bytes' ELSE 'payload' END);
      END LOOP;
    END LOOP;
  END LOOP;
END $generate$;
