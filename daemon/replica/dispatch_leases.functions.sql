-- Deletes the expired dispatch leases other than own_lease_name, skipping locked rows. The foreign
-- key of `lanes` cascades, which frees the shards of those replicas.
CREATE FUNCTION private.delete_expired_dispatch_leases(own_lease_name text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM sidepost.leases WHERE name = ANY (ARRAY(
    SELECT name FROM sidepost.leases
    WHERE name LIKE @kDispatchLeasePrefix@ || '%' AND name <> own_lease_name
      AND expires_at < clock_timestamp()
    FOR UPDATE SKIP LOCKED));
END $$;
