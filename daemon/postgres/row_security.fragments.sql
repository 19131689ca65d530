-- name: RowSecurityTables
-- The schema's tables whose row-level security applies to the current role. `can_hide_rows` is false
-- if the policies let the role read, update and delete every row.
(SELECT c.relname, EXISTS (
   SELECT FROM pg_catalog.unnest('{r,w,d}'::"char"[]) command
   WHERE (SELECT pg_catalog.bool_or(polpermissive AND is_unconditional)
                 AND pg_catalog.bool_and(polpermissive OR is_unconditional)
          FROM pg_catalog.pg_policy,
               LATERAL (SELECT pg_catalog.pg_get_expr(polqual, polrelid) IS NOT DISTINCT FROM 'true'
                          AS is_unconditional) qual
          WHERE polrelid = c.oid AND polcmd IN (command, '*')
            AND EXISTS (SELECT FROM pg_catalog.unnest(polroles) role_oid
                        WHERE role_oid = 0 OR pg_catalog.pg_has_role(role_oid, 'USAGE'))
         ) IS NOT TRUE) AS can_hide_rows
 FROM pg_catalog.pg_class c
 WHERE c.relrowsecurity AND pg_catalog.row_security_active(c.oid)
   AND c.relnamespace = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = '{schema}'))
