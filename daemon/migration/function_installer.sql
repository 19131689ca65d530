-- name: InstallFunctions
IF '{revision}' <> ALL (@kInstalledRevisions@) THEN
  EXECUTE $functions$
{private_functions}
CREATE VIEW private.sidepost_revision AS SELECT;
$functions$;
END IF;

IF (SELECT revision IS DISTINCT FROM '{revision}'
           AND string_to_array(release, '.')::int[] <= string_to_array('{release}', '.')::int[]
    FROM sidepost.installed_api) THEN
  EXECUTE $functions$
{api_functions}
CREATE OR REPLACE VIEW sidepost.installed_api AS
SELECT text '{release}' AS release, text '{revision}' AS revision;
$functions$;
  PERFORM private.grant_api_to_application_roles();
END IF;

-- name: DropOtherRevisions
DECLARE
  suffixes constant text[] :=
    ARRAY(SELECT '_r' || r FROM unnest(@kInstalledRevisions@) r WHERE r <> '{revision}');
  drop_statement text;
  has_dropped boolean := true;
  last_error text;
BEGIN
  -- Each pass drops the objects that no other depends on. CASCADE could drop a user's view.
  WHILE has_dropped LOOP
    has_dropped := false;
    last_error := NULL;
    FOR drop_statement IN
      SELECT 'DROP FUNCTION ' || oid::regprocedure FROM pg_proc
      WHERE pronamespace = @kSchemaOid@ AND right(proname, 10) = ANY (suffixes)
      UNION ALL
      SELECT format('DROP %s %s', CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TYPE' END, oid::regclass)
      FROM pg_class
      WHERE relnamespace = @kSchemaOid@ AND relkind IN ('v', 'c')
        AND right(relname, 10) = ANY (suffixes)
    LOOP
      BEGIN
        EXECUTE drop_statement;
        has_dropped := true;
      EXCEPTION WHEN dependent_objects_still_exist THEN
        last_error := SQLERRM;
      END;
    END LOOP;
  END LOOP;
  IF last_error IS NOT NULL THEN
    RAISE '%', last_error USING ERRCODE = 'object_not_in_prerequisite_state';
  END IF;
END;
