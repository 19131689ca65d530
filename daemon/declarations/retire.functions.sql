-- Deletes the handler's declarations and clears its topics, so that intake stops queueing for it.
-- The transaction must hold the queue lock and the registry lock.
CREATE FUNCTION private.undeclare_handler(handler_id integer, handler_name text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM sidepost.declarations WHERE kind = 'handler' AND name = handler_name;
  UPDATE sidepost.handlers SET topics = '{}' WHERE id = handler_id;
END $$;

-- The handler's queue must be empty.
CREATE FUNCTION private.delete_handler(handler_id integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM sidepost.handlers WHERE id = handler_id;
END $$;
