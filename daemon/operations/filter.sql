-- name: ListHandlers
SELECT name, id FROM sidepost.handlers ORDER BY name

-- name: IsHandlerKnown
-- The dead letters of a retired handler keep its name.
SELECT EXISTS (SELECT FROM sidepost.handlers WHERE name = @kFilterHandler@)
    OR EXISTS (SELECT FROM sidepost.dead_letters WHERE handler = @kFilterHandler@) AS is_known

-- name: IsIdKnown
SELECT EXISTS (SELECT FROM sidepost.inbox WHERE id_hash = @kFilterIdHash@)
    OR EXISTS (SELECT FROM sidepost.dead_letters WHERE id_hash = @kFilterIdHash@) AS is_known
