-- Increments handlers.generation for handler_ids. At its next rebalance, each dispatcher discards
-- the rows that it has prefetched for those handlers and rescans their queues. Call
-- notify_dispatch_control() as well to make that rebalance immediate.
CREATE FUNCTION private.increment_handler_generations(handler_ids integer[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  UPDATE sidepost.handlers SET generation = generation + 1 WHERE id = ANY (handler_ids);
END $$;
