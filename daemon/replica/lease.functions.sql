-- The epoch token, XORed with the server's start time so that a clean restart changes it too.
CREATE VIEW private.visible_epoch AS
SELECT token # date_part('epoch', pg_postmaster_start_time())::bigint AS token FROM sidepost.epoch;

-- Returns the epoch, and creates its row if a crash or a failover has emptied the table.
CREATE FUNCTION private.ensure_epoch() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM sidepost.epoch) THEN
    INSERT INTO sidepost.epoch (token) VALUES (sidepost.random_token()) ON CONFLICT DO NOTHING;
  END IF;
  RETURN (SELECT token FROM private.visible_epoch);
END $$;

CREATE FUNCTION private.check_epoch(expected_epoch bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM private.visible_epoch WHERE token = expected_epoch) THEN
    RAISE 'epoch check failed: the database restarted, failed over or was emptied' USING ERRCODE = 'SP001';
  END IF;
END $$;

-- Returns the new term, or NULL while another replica holds the lease.
CREATE FUNCTION private.acquire_lease(lease_name text, replica_id text, ttl interval)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  new_term bigint;
BEGIN
  -- With this check, a standby writes nothing and waits for no row lock.
  IF EXISTS (SELECT FROM sidepost.leases
             WHERE name = lease_name AND replica <> replica_id AND expires_at > clock_timestamp()) THEN
    RETURN NULL;
  END IF;
  INSERT INTO sidepost.leases AS l (name, replica, term, expires_at)
  VALUES (lease_name, replica_id, sidepost.random_token(), clock_timestamp() + ttl)
  ON CONFLICT (name) DO UPDATE
  SET replica = replica_id, term = excluded.term, expires_at = clock_timestamp() + ttl
  WHERE l.replica = replica_id OR l.expires_at <= clock_timestamp()
  RETURNING term INTO new_term;
  RETURN new_term;
END $$;

-- The fencing check that starts every write made under a lease. The lease row stays locked until
-- the transaction ends, so no takeover can occur between the check and the commit. If `ttl` is not
-- NULL, it also renews the lease.
CREATE FUNCTION private.check_lease_term(lease_name text, held_term bigint, epoch bigint,
                                         ttl interval) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM private.check_epoch(epoch);
  IF ttl IS NULL THEN
    PERFORM FROM sidepost.leases WHERE name = lease_name AND term = held_term FOR NO KEY UPDATE;
  ELSE
    UPDATE sidepost.leases SET expires_at = clock_timestamp() + ttl
    WHERE name = lease_name AND term = held_term;
  END IF;
  IF NOT FOUND THEN
    RAISE 'fencing check failed: lease "%" no longer has term %', lease_name, held_term
      USING ERRCODE = 'SP001';
  END IF;
END $$;
