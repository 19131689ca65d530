-- name: ResetSearchPath
SET LOCAL search_path TO DEFAULT

-- name: FindTable
-- $1: TABLE or SCHEMA.TABLE, matched case-insensitively, preferring an exact match; $2: the trigger
-- name. An unqualified name is resolved on the role's search_path. Sidepost's schema is excluded.
-- function_name is that of the existing trigger, or else derived from the table name.
SELECT c.oid::bigint AS table_oid, format('%I.%I', n.nspname, c.relname) AS qualified_name,
       c.relkind = 'p' AS is_partitioned,
       coalesce(
         (SELECT p.proname::text FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
          WHERE t.tgrelid = c.oid AND t.tgname = $2 AND p.proname ~ '^[a-z0-9_]+$'),
         format('adopt_%s_%s', left(regexp_replace(lower(c.relname), '[^a-z0-9_]', '', 'g'), 40),
                left(encode(sha256(convert_to(n.nspname || '.' || c.relname, 'UTF8')), 'hex'), 8))
       ) AS function_name
FROM parse_ident($1) parts, pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND n.nspname <> '{schema}'
  AND lower(c.relname) = lower(parts[cardinality(parts)])
  AND CASE cardinality(parts)
        WHEN 1 THEN n.nspname = ANY (current_schemas(false))
        WHEN 2 THEN lower(n.nspname) = lower(parts[1])
      END
ORDER BY c.relname = parts[cardinality(parts)] DESC, n.nspname = parts[1] DESC,
         array_position(current_schemas(false), n.nspname)
LIMIT 1

-- name: ListColumns
-- $1: the table's OID. For a column of a domain type, type_name is the base type. It is `enum` for
-- an enum, and is schema-qualified for other types that are not built in, except citext.
WITH RECURSIVE column_types (attnum, attname, type_oid) AS (
  SELECT attnum, attname, atttypid FROM pg_attribute
  WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT attnum, attname, typbasetype FROM column_types JOIN pg_type t ON t.oid = type_oid
  WHERE typtype = 'd'
)
SELECT attname::text AS name, quote_ident(attname) AS quoted_name,
       CASE WHEN typtype = 'e' THEN 'enum'
            WHEN typnamespace = 'pg_catalog'::regnamespace OR (typname = 'citext' AND typtype = 'b')
              THEN typname::text
            ELSE format('%s.%s', typnamespace::regnamespace, typname) END AS type_name
FROM column_types JOIN pg_type t ON t.oid = type_oid
WHERE typtype <> 'd'
ORDER BY attnum

-- name: RequireFinalizedSchema
SELECT private.require_finalized_schema($1)

-- name: StageScript
-- $1: the script, passed as a parameter so that schema substitution does not rewrite the user's
-- identifiers. lock_timeout is short because the application's inserts queue behind a statement
-- that waits for the table lock.
SELECT set_config('sidepost_adopt.script', $1, true), set_config('lock_timeout', '1s', true)

-- name: RunStagedScript
DO $$
BEGIN
  EXECUTE current_setting('sidepost_adopt.script');
EXCEPTION WHEN lock_not_available THEN
  RAISE 'timed out waiting for the table lock (lock_timeout=1s); nothing was changed, so try again'
    USING ERRCODE = 'lock_not_available';
END $$
