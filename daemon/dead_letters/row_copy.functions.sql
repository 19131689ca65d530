-- dead_letters.message is a jsonb copy of an outbox or inbox row, with the columns that the table
-- had at the time. Read a whole copy only through these functions. They ignore a key that is not a
-- column of the table, and give a column its default if the copy has no value for it.

-- Whether `row_copy` has a value for a column. A null does not count for a NOT NULL column: the
-- copy then predates the constraint.
CREATE FUNCTION private.has_column_value(row_copy jsonb, column_name text, is_not_null boolean)
RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN row_copy ? column_name
       AND NOT (is_not_null AND jsonb_typeof(row_copy -> column_name) = 'null');

-- For reinsertion into `target_table`: groups dead letters by the columns that their copies have
-- values for. An INSERT of `column_names` leaves the other columns to Postgres, which evaluates
-- their defaults, identities and generation expressions for each row. `column_definitions` is the
-- matching list for jsonb_to_record(), and `ordinals` are 1-based indexes into `dead_letter_ids`.
CREATE FUNCTION private.group_row_copies(target_table regclass, dead_letter_ids bigint[])
RETURNS TABLE (column_names text, column_definitions text, ids bigint[], ordinals bigint[])
LANGUAGE sql STABLE AS $$
  WITH table_columns AS MATERIALIZED (
    SELECT attnum, attname::text, attnotnull, quote_ident(attname) AS quoted_name,
           format('%I %s', attname, format_type(atttypid, atttypmod)) AS definition
    FROM pg_attribute
    WHERE attrelid = target_table AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
  )
  SELECT copied.names, copied.definitions, array_agg(input.id ORDER BY input.ordinal),
         array_agg(input.ordinal ORDER BY input.ordinal)
  FROM unnest(dead_letter_ids) WITH ORDINALITY AS input (id, ordinal),
    -- The concatenation detoasts the copy once, instead of once for each column.
    LATERAL (SELECT message || '{}' AS row_copy FROM sidepost.dead_letters
             WHERE id = input.id LIMIT 1) d,
    LATERAL (SELECT string_agg(quoted_name, ', ' ORDER BY attnum) AS names,
                    string_agg(definition, ', ' ORDER BY attnum) AS definitions
             FROM table_columns
             WHERE private.has_column_value(d.row_copy, attname, attnotnull)) copied
  GROUP BY copied.names, copied.definitions
  ORDER BY min(input.ordinal)
$$;

-- For reports: returns `row_copy` completed with the defaults of `target_table`, as input for
-- jsonb_populate_record(). Defaults that advance a sequence are skipped, since reports only read.
CREATE FUNCTION private.add_column_defaults(target_table regclass, row_copy jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
  completed_copy jsonb := row_copy || '{}';  -- Detoasted.
  missing_column record;
  default_value jsonb;
BEGIN
  FOR missing_column IN
    SELECT attname, format_type(atttypid, atttypmod) AS type_name,
           coalesce(
             (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
              WHERE adrelid = attrelid AND adnum = attnum),
             (SELECT pg_get_expr(typdefaultbin, 0) FROM pg_type WHERE oid = atttypid)) AS expression
    FROM pg_attribute
    WHERE attrelid = target_table AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
      AND NOT private.has_column_value(completed_copy, attname, attnotnull)
  LOOP
    CONTINUE WHEN missing_column.expression IS NULL OR missing_column.expression LIKE '%nextval(%';
    EXECUTE format('SELECT to_jsonb((%s)::%s)', missing_column.expression, missing_column.type_name)
    INTO default_value;
    completed_copy := completed_copy || jsonb_build_object(missing_column.attname, default_value);
  END LOOP;
  RETURN completed_copy;
END $$;
