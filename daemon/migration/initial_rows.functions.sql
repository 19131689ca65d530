-- Restores the rows that the migrations insert, after a schema-only restore or a TRUNCATE of every
-- table. If only the cursor was lost, a new one would resend every retained event, so it is restored
-- only while the schema has no service or the log has no old entry.
CREATE FUNCTION private.restore_initial_rows() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF NOT EXISTS (TABLE sidepost.migrations) THEN
    INSERT INTO sidepost.migrations (version)
    SELECT generate_series(1, version) FROM sidepost.schema_version ON CONFLICT DO NOTHING;
  END IF;
  IF EXISTS (SELECT FROM sidepost.relay_cursor) THEN
    RETURN;
  END IF;
  IF NOT EXISTS (SELECT FROM sidepost.service)
     OR (SELECT committed_at < now() - @kReplicaTimeout@ FROM sidepost.outbox_log
         ORDER BY position LIMIT 1) IS NOT TRUE THEN
    INSERT INTO sidepost.relay_cursor (revision, unsettled) VALUES (1, '{[1,)}')
    ON CONFLICT DO NOTHING;
  END IF;
END $$;
