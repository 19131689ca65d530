-- name: DescribeServer
-- can_create: the role has CREATE on the schema or, if the schema does not exist, on the database.
SELECT split_part(current_setting('server_version'), ' ', 1) AS server_version,
       current_database()::text AS database_name,
       current_user::text AS role_name,
       coalesce(has_schema_privilege(to_regnamespace('"{schema}"'), 'CREATE'),
                has_database_privilege(current_database(), 'CREATE')) AS can_create

-- name: ListTopicsWithOffsets
SELECT array_agg(DISTINCT topic ORDER BY topic) AS topics FROM sidepost.offsets
