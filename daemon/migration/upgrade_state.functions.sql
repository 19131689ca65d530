-- Raises an error unless the schema is finalized for release 0.2. Call it before storing anything
-- that release 0.1.0 would misread; `feature` names that, as in 'a binary key'.
CREATE FUNCTION private.require_finalized_schema(feature text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF (SELECT version FROM sidepost.schema_version) < 3 THEN
    RAISE '% needs a finalized schema, because release 0.1.0 would misread it', feature
      USING ERRCODE = 'object_not_in_prerequisite_state',
            HINT = 'upgrade every replica, then run `sidepost migrate --finalize`';
  END IF;
END $$;
