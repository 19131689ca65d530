-- name: Migrate
DO $sidepost$
DECLARE
  caller_search_path constant text := pg_catalog.current_setting('search_path');
  caller_lock_timeout constant text := pg_catalog.current_setting('lock_timeout');
  caller_message_level constant text := pg_catalog.current_setting('client_min_messages');
  caller_role constant text := pg_catalog.current_setting('role');
  existing_objects oid[];
  initial_version integer := 0;
  is_new boolean := true;
  other_service text;
  other_replicas text;
  locked_table text;
  lock_deadline timestamptz;
BEGIN
  PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true),
          pg_catalog.set_config('lock_timeout', '0', true),
          pg_catalog.set_config('client_min_messages', 'warning', true);
  -- Also held during the sleep between attempts, so that concurrent migrators together block the
  -- application no more often than one does.
  PERFORM pg_advisory_xact_lock(@kAdvisoryLockClass@, 0);

  IF 'relay_cursor' = ANY (@kSchemaRelations@) THEN
    initial_version := 1;
    -- If an administrator runs this, the new objects get the same owner as the existing ones.
    PERFORM set_config('role', pg_get_userbyid(relowner), true) FROM pg_class
    WHERE relnamespace = @kSchemaOid@ AND relname = 'relay_cursor' AND pg_has_role(relowner, 'MEMBER')
      AND pg_get_userbyid(relowner) <> current_user
      AND has_schema_privilege(relowner, relnamespace, 'CREATE');
    existing_objects := ARRAY(SELECT oid FROM pg_class WHERE relnamespace = @kSchemaOid@
                              UNION ALL SELECT oid FROM pg_proc WHERE pronamespace = @kSchemaOid@);
    is_new := NOT EXISTS (TABLE sidepost.service) AND NOT EXISTS (TABLE sidepost.migrations);
    SELECT name INTO other_service FROM sidepost.service WHERE name <> {service};
    IF FOUND THEN
      RAISE 'schema {schema} belongs to the service %, not %', other_service, {service}
        USING ERRCODE = 'object_not_in_prerequisite_state',
              HINT = 'give each service its own postgres.schema or database';
    END IF;
    IF 'schema_version' = ANY (@kSchemaRelations@) THEN
      SELECT version INTO initial_version FROM sidepost.schema_version;
    END IF;
  ELSIF 'outbox' = ANY (@kSchemaRelations@) THEN
    RAISE 'schema {schema} already has a table called outbox'
      USING HINT = 'Give Sidepost its own postgres.schema; `sidepost adopt` connects that table.';
  ELSIF @kSchemaOid@ IS NULL THEN
    -- CREATE SCHEMA IF NOT EXISTS needs the CREATE privilege on the database in any case.
    CREATE SCHEMA "{schema}";
  END IF;
  IF initial_version < {from_version} THEN
    RAISE 'schema {schema} is at version %, and this SQL starts at version {from_version}',
      initial_version USING HINT = 'Run `sidepost migrate --print` without --from.';
  END IF;

  FOR attempt IN 1 .. {max_attempts} LOOP
    BEGIN
      IF initial_version > {finalized_version} THEN
        EXIT WHEN (SELECT string_to_array(oldest_release, '.')::int[] FROM sidepost.schema_version)
                  > string_to_array('{release}', '.')::int[];
      END IF;
      locked_table := NULL;
      PERFORM set_config('lock_timeout', '100ms', true);

{steps}
      EXIT;
    EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
      PERFORM pg_sleep(1);
      IF attempt = {max_attempts} THEN
        RAISE 'the migration timed out waiting for a lock%', concat(
          ' on table ' || locked_table, ', held by an open transaction of backend ' || (
            SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE relation = to_regclass(locked_table) AND datname = current_database() AND granted
            ORDER BY xact_start, age(backend_xid) DESC NULLS LAST LIMIT 1))
          USING ERRCODE = 'lock_not_available';
      END IF;
    END;
  END LOOP;

  PERFORM set_config('search_path', caller_search_path, true),
          set_config('lock_timeout', caller_lock_timeout, true),
          set_config('client_min_messages', caller_message_level, true),
          set_config('role', caller_role, true);
END $sidepost$;

-- name: LockTables
  -- This mode blocks no reader or writer, and after deadlock_timeout it cancels autovacuum.
  PERFORM set_config('lock_timeout', '3s', true);
  FOREACH locked_table IN ARRAY ARRAY[{tables}] LOOP
    EXECUTE format('LOCK TABLE %s IN SHARE UPDATE EXCLUSIVE MODE', locked_table);
  END LOOP;
  -- The application's statements queue behind these requests. One attempt in about 20 s waits
  -- longer, so that overlapping transactions of over 100 ms cannot starve the migration.
  lock_deadline := clock_timestamp() + CASE WHEN date_part('epoch', clock_timestamp())::bigint % 20 = 0
                                            THEN interval '500 ms' ELSE interval '100 ms' END;
  FOREACH locked_table IN ARRAY ARRAY[{tables}] LOOP
    PERFORM set_config('lock_timeout', greatest(
      1, ceil(1000 * date_part('epoch', lock_deadline - clock_timestamp())))::text, true);
    EXECUTE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', locked_table);
  END LOOP;
  locked_table := NULL;
  PERFORM set_config('lock_timeout', '100ms', true);

-- name: ApplyMigration
IF initial_version < {version} THEN
{lock_tables}
  EXECUTE $migration$
{sql}$migration$;
END IF;

-- name: RecordVersion
IF initial_version < {version} THEN
  CREATE OR REPLACE VIEW sidepost.schema_version AS
  SELECT {version} AS version, text '{oldest_release}' AS oldest_release;
END IF;

-- name: RecordHistory
INSERT INTO sidepost.migrations (version, checksum)
SELECT version, checksum FROM unnest(ARRAY[{checksums}]) WITH ORDINALITY AS m (checksum, version)
WHERE version <= (SELECT version FROM sidepost.schema_version)
ON CONFLICT DO NOTHING;

-- name: CreateIndexInline
IF initial_version = 0 THEN
  CREATE INDEX {name} ON sidepost.{table} {definition};
END IF;

-- name: Finalize
IF (is_new AND initial_version < {version}) OR {should_finalize} THEN
  -- A replica that registers after this lock finds its functions gone, and does not start.
  LOCK TABLE sidepost.replicas IN SHARE MODE;
  SELECT string_agg(DISTINCT format('%s (%s)', host, version), ', ') INTO other_replicas
  FROM @kLiveReplicaRevisions@ r WHERE revision IS DISTINCT FROM '{revision}';
  IF other_replicas IS NOT NULL THEN
    RAISE 'cannot finalize while replicas of another release are live: %', other_replicas
      USING ERRCODE = 'object_not_in_prerequisite_state',
            HINT = 'upgrade or stop them, then run `sidepost migrate --finalize` again';
  END IF;
  IF (SELECT revision <> '{revision}' FROM sidepost.installed_api) THEN
    RAISE 'schema {schema} was migrated by release %, and only that release can finalize it',
      (SELECT release FROM sidepost.installed_api) USING ERRCODE = 'object_not_in_prerequisite_state';
  END IF;
{steps}
END IF;

-- name: GrantNewObjects
PERFORM private.grant_new_objects_to_sidecar_roles(existing_objects);

-- name: GrantRole
PERFORM private.grant_application_role({role});
