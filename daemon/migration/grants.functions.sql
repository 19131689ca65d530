-- Grants EXECUTE on the application's API, and on the private functions that it calls with the
-- caller's privileges. A database may have revoked the default EXECUTE privilege of PUBLIC.
CREATE FUNCTION private.grant_api_functions(role_name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %I', (
    SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc
    WHERE pronamespace = @kSchemaOid@
      AND (proname IN ('publish', 'ack')
           OR proname IN (
             SELECT proname FROM pg_proc
             WHERE oid IN ('private.generate_uuid_v7'::regproc,
                           'private.validate_required_columns'::regproc,
                           'private.validate_optional_columns'::regproc,
                           'private.require_finalized_schema'::regproc,
                           'private.to_text_key(bytea)'::regprocedure,
                           'private.to_binary_key(bytea)'::regprocedure)))), role_name);
END $$;

-- An application role is one that can execute sidepost.ack.
CREATE FUNCTION private.grant_api_to_application_roles() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM private.grant_api_functions(CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END)
  FROM pg_proc, aclexplode(proacl)
  WHERE oid = 'sidepost.ack(text)'::regprocedure AND grantee <> proowner;
END $$;

-- Lets the role publish and ack, and nothing else.
CREATE FUNCTION private.grant_application_role(role_name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('GRANT USAGE ON SCHEMA "{schema}" TO %1$I;
                  GRANT INSERT, SELECT (id) ON sidepost.outbox TO %1$I;
                  GRANT SELECT ON sidepost.routes TO %1$I', role_name);
  PERFORM private.grant_api_functions(role_name);
END $$;

-- A sidecar role is one that can update `leases` without owning it. It gets the privileges that it
-- needs on the objects that a migration has added to `existing_objects`, unless that is NULL.
CREATE FUNCTION private.grant_new_objects_to_sidecar_roles(existing_objects oid[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  grant_statement text;
BEGIN
  FOR grant_statement IN
    SELECT format('GRANT %s TO %I', privileges, pg_get_userbyid(acl.grantee))
    FROM pg_class leases, aclexplode(leases.relacl) acl, (
      SELECT oid, format(CASE relkind WHEN 'S' THEN 'ALL ON SEQUENCE %s'
                                      ELSE 'SELECT, INSERT, UPDATE, DELETE ON %s' END, oid::regclass)
      FROM pg_class WHERE relnamespace = @kSchemaOid@ AND relkind IN ('r', 'v', 'S')
      UNION ALL
      SELECT oid, 'EXECUTE ON FUNCTION ' || oid::regprocedure
      FROM pg_proc WHERE pronamespace = @kSchemaOid@) objects (oid, privileges)
    WHERE leases.oid = 'sidepost.leases'::regclass AND acl.privilege_type = 'UPDATE'
      AND acl.grantee NOT IN (0, leases.relowner) AND objects.oid <> ALL (existing_objects)
  LOOP
    EXECUTE grant_statement;
  END LOOP;
END $$;
