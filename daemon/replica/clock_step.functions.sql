-- If the server's clock has stepped back, leases and heartbeats are in the future, and a dead
-- replica would outlive them by the size of the step. These functions move them back.

-- Limits each lease to `ttl` from now. That is never earlier than its holder expects it to expire.
CREATE FUNCTION private.clamp_lease_expiry(ttl interval) RETURNS void LANGUAGE sql AS $$
  UPDATE sidepost.leases SET expires_at = clock_timestamp() + ttl
  WHERE name IN (SELECT name FROM sidepost.leases
                 WHERE expires_at > clock_timestamp() + ttl + interval '1 second'
                 FOR NO KEY UPDATE SKIP LOCKED)
$$;

-- A lower bound of the step, or NULL if no heartbeat is over 1 s in the future.
CREATE FUNCTION private.measure_clock_step() RETURNS interval LANGUAGE sql AS $$
  SELECT max(seen_at) - clock_timestamp() FROM sidepost.replicas
  WHERE seen_at > clock_timestamp() + interval '1 second'
$$;

CREATE FUNCTION private.shift_heartbeats_back(step interval) RETURNS void LANGUAGE sql AS $$
  UPDATE sidepost.replicas SET seen_at = seen_at - step, steady_since = steady_since - step
  WHERE seen_at > clock_timestamp()
$$;
