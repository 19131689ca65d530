-- A delivery token is `handler.position.nonce`, followed by `.span` if the attempt is traced.
CREATE FUNCTION private.parse_token(token text, OUT handler integer, OUT queue_position bigint,
                                    OUT nonce bigint, OUT span text)
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  IF token IS NULL OR length(token) > 100 OR token !~ '^[0-9]+\.[0-9]+\.[0-9]+(\.[0-9a-f]+)?$' THEN
    RAISE 'the value is not a delivery token' USING ERRCODE = 'invalid_parameter_value',
      HINT = 'Pass the token field of the Delivery, unchanged.';
  END IF;
  handler := split_part(token, '.', 1);
  queue_position := split_part(token, '.', 2);
  nonce := split_part(token, '.', 3);
  span := split_part(token, '.', 4);
END $$;

-- Sets sidepost_ack.cause for the transaction, from which the outbox trigger fills in the causation
-- id, correlation id and trace context of later events. `span` is empty for an untraced attempt.
-- Otherwise it is a span id (16 hex digits), preceded by a trace id (32) if the message had none.
CREATE FUNCTION private.set_causation_context(inbox_seq bigint, span text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM set_config('sidepost_ack.cause', ARRAY[
    id, coalesce(correlation_id, id),
    CASE length(span)
      WHEN 16 THEN overlay(traceparent PLACING span FROM 37)
      WHEN 48 THEN format('00-%s-%s-01', left(span, 32), right(span, 16))
      ELSE traceparent
    END,
    tracestate, baggage]::text, true)
  FROM sidepost.inbox WHERE seq = inbox_seq;
END $$;

-- Calls set_causation_context() for the token's message, which may be queued or finished. Does not
-- finish the message, and ignores the token's nonce.
CREATE FUNCTION private.set_causation_from_token(token text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  attempt constant record := private.parse_token(token);
  cause_seq constant bigint := coalesce(
    (SELECT inbox_seq FROM sidepost.queue
     WHERE handler = attempt.handler AND position = attempt.queue_position),
    (SELECT inbox_seq FROM sidepost.finished
     WHERE handler = attempt.handler AND inbox_seq = attempt.queue_position LIMIT 1));
BEGIN
  IF cause_seq IS NULL THEN
    RAISE 'caused_by does not match a queued or finished message'
      USING ERRCODE = 'no_data_found';
  END IF;
  PERFORM private.set_causation_context(cause_seq, attempt.span);
END $$;
