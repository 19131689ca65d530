-- Moves the stored deadlines back if the server's clock has stepped back, and returns the step, or
-- NULL. It must precede each heartbeat, which overwrites the evidence. A delayed event's
-- `deliver_at` is a time of day that the application chose, so it does not move.
CREATE FUNCTION private.repair_clock_step(lease_ttl interval) RETURNS interval
LANGUAGE plpgsql AS $$
DECLARE
  step interval;
BEGIN
  PERFORM private.clamp_lease_expiry(lease_ttl);
  IF private.measure_clock_step() IS NULL THEN
    RETURN NULL;
  END IF;
  -- Measured again under the lock, so that only one replica applies the step.
  PERFORM private.lock_registry();
  step := private.measure_clock_step();
  IF step IS NOT NULL THEN
    PERFORM private.shift_heartbeats_back(step);
    PERFORM private.shift_holds_back(step);
    PERFORM private.shift_parked_retries_back(step);
  END IF;
  RETURN step;
END $$;
