-- Expressions for row_mapping.cc. `sidepost adopt` prints them, so they contain no comments.
--
-- ReadColumnText:
--   A format string; its argument is the column. The table's owner can change a column's type and
--   define casts and operators for it, which would run with Sidepost's privileges. So the trigger passes
--   a column only to functions that accept any type; concat() calls the type's output function, which
--   only a superuser can define.
-- TakeLargeObject:
--   The content that the function of ReadPayloadBodyTemplate has stored.

-- name: ReadColumnText
(CASE num_nulls(NEW.{0}) WHEN 0 THEN concat(NEW.{0}) END)

-- name: TakeLargeObject
nullif(current_setting('sidepost_adopt.payload_' || pg_trigger_depth(), true), '')::bytea
